"""Rewrites the library's text so that it names cells as Jupyter's tracebacks do.

ipykernel compiles a cell under the name of a file that it never writes, such as /tmp/ipykernel_7/1234.py. The library
prints the last part of that name, and can show no source line.
"""

import linecache
import os
import re

from ipykernel.compiler import get_tmp_directory
from IPython.core.interactiveshell import InteractiveShell

PLACE = re.compile(r"(?<![\w.-])(\d+\.py):(\d+)")
# From the frame that ran a cell's code to the end of its stack, unless another cell's frame is among them.
SHELL_FRAMES = re.compile(r"^  #\d+ run_code interactiveshell\.py:\d+\n(?:  (?!.* \d+\.py:).*\n)*(?!  )", re.MULTILINE)
# A frame, and the source line that the library found if ipykernel's debugger has written the file.
FRAME = re.compile(rf"^(  #\d+ .* {PLACE.pattern}\n)(?: +\d+ \| .*\n)?", re.MULTILINE)
# The drawing of a race: two columns split by a bar, with an arrow in the fourth of its five rows.
DRAWING = re.compile(r"^(?:    .*\|.*\n){3}      `-- no .*\n.*\n", re.MULTILINE)


def realigned(drawing: "re.Match[str]") -> str:
    """A cell's name is seldom as long as its file's, so the bar of that row has moved."""
    rows = [line.split("|", 1) for line in drawing[0].splitlines()]
    width = max(len(left) for left, _ in rows)
    return "".join(f"{left[:-1].ljust(width - 1, '-' if left[-1] == '>' else ' ')}{left[-1]}|{right}\n"
                   for left, right in rows)


def name_cells(text: str, shell: InteractiveShell) -> str:
    folder = get_tmp_directory()  # type: ignore[no-untyped-call]

    def with_source(frame: "re.Match[str]") -> str:
        number = int(frame[3])
        source = linecache.getline(os.path.join(folder, frame[2]), number).strip()
        return f"{frame[1]}{number:9} | {source}\n" if source else frame[0]

    def as_cell(place: "re.Match[str]") -> str:
        label = shell.compile.format_code_name(os.path.join(folder, place[1]))
        return f"{label[0]} {label[1]}, line {place[2]}" if label else place[0]

    text = FRAME.sub(with_source, SHELL_FRAMES.sub("", text))
    return DRAWING.sub(realigned, PLACE.sub(as_cell, text))
