"""Rewrites the library's text so that it names cells as Jupyter's tracebacks do.

ipykernel compiles a cell under the name of a file that it never writes, such as /tmp/ipykernel_7/1234.py. The library
prints the last part of that name, and can show no source line.
"""

import ast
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
# %time compiles its code under a name of its own. Further out are IPython's frames, and then the cell's.
TIMED = re.compile(r"<timed (?:exec|eval)>:(\d+)")
TIMED_STACK = re.compile(rf"^((?:  #\d+ .* {TIMED.pattern}\n)+)(?:  .*\n)*?  #\d+ .* {PLACE.pattern}\n", re.MULTILINE)
TIME_MAGIC = re.compile(r"get_ipython\(\)\.run_cell_magic(\('time', .*\))")
# The drawing of a race: two columns split by a bar, with an arrow in the fourth of its five rows.
DRAWING = re.compile(r"^(?:    .*\|.*\n){3}      `-- no .*\n.*\n", re.MULTILINE)


def realigned(drawing: "re.Match[str]") -> str:
    """A cell's name is seldom as long as its file's, so the bar of that row has moved."""
    rows = [line.split("|", 1) for line in drawing[0].splitlines()]
    width = max(len(left) for left, _ in rows)
    return "".join(f"{left[:-1].ljust(width - 1, '-' if left[-1] == '>' else ' ')}{left[-1]}|{right}\n"
                   for left, right in rows)


def timed_line(cell_line: str, cell_number: int, number: int) -> "tuple[int, str]":
    """The number and text of a line that was timed, from the line that IPython has made of the magic."""
    magic = TIME_MAGIC.match(cell_line)
    if not magic:
        return cell_number, cell_line.strip()
    body: list[str] = ast.literal_eval(magic[1])[2].splitlines()
    index = next(index for index, line in enumerate(body) if line.strip()) + number - 1
    return cell_number + 1 + index, "".join(body[index:index + 1]).strip()


def place_timed_code(text: str, folder: str) -> str:
    places: dict[str, str] = {}

    def in_cell(stack: "re.Match[str]") -> str:
        file, cell_number = stack[3], int(stack[4])
        cell_line = linecache.getline(os.path.join(folder, file), cell_number)
        frames = ""
        for frame in stack[1].splitlines():
            start, _, number = frame.rpartition(":")
            line, source = timed_line(cell_line, cell_number, int(number))
            places.setdefault(number, f"{file}:{line}")
            frames += f"{start.rpartition(' <timed ')[0]} {file}:{line}\n{line:9} | {source}\n"
        return frames

    return TIMED.sub(lambda place: places.get(place[1], place[0]), TIMED_STACK.sub(in_cell, text))


def name_cells(text: str, shell: InteractiveShell) -> str:
    folder = get_tmp_directory()  # type: ignore[no-untyped-call]

    def with_source(frame: "re.Match[str]") -> str:
        number = int(frame[3])
        source = linecache.getline(os.path.join(folder, frame[2]), number).strip()
        return f"{frame[1]}{number:9} | {source}\n" if source else frame[0]

    def as_cell(place: "re.Match[str]") -> str:
        label = shell.compile.format_code_name(os.path.join(folder, place[1]))
        return f"{label[0]} {label[1]}, line {place[2]}" if label else place[0]

    text = FRAME.sub(with_source, place_timed_code(SHELL_FRAMES.sub("", text), folder))
    return DRAWING.sub(realigned, PLACE.sub(as_cell, text))
