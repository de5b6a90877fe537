"""Touches from every kind of frame, and holds each report's stacks against the interpreter's own account.

The argument is the file that json_path names.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import gpu

data = gpu.allocate()
expected: list[list[tuple[str, str, int]]] = []


def spelled(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def note() -> int:
    frame: Any = sys._getframe(1)
    stack = []
    while frame:
        stack.append((spelled(frame.f_code.co_name), spelled(frame.f_code.co_filename), frame.f_lineno))
        frame = frame.f_back
    # What starts a thread is left out.
    while stack[-1][1] == threading.__file__:
        stack.pop()
    expected.append(stack)
    return 0


def probe(*_: object) -> int:
    return gpu.launch() or data[note()]


class Thing:
    def __init__(self, wanted: bool) -> None:
        if wanted:
            probe()

    @property
    def value(self) -> int:
        return probe()


class Mortal:
    def __del__(self) -> None:
        probe()


def generator() -> Iterator[int]:
    yield probe()
    yield probe()


async def coroutine() -> None:
    await asyncio.sleep(0)
    probe()


@contextlib.contextmanager
def manager() -> Iterator[None]:
    probe()
    yield
    probe()


def in_thread(begun: Iterator[int]) -> None:
    probe()
    # In a free-threaded build, the generator moves to this thread's copy of the instructions.
    next(begun)
    Thing(True)


def constructs() -> None:
    # The interpreter specializes a call that it has made often.
    for index in range(1000):
        Thing(index == 999)
    assert Thing(False).value == 0
    Mortal()
    sum(generator())
    asyncio.run(coroutine())
    sorted([1], key=lambda _: probe())
    assert [probe() for _ in range(1)] == [0]
    probe(
        0,
        probe(),
    )
    with manager():
        try:
            raise ValueError
        except ValueError:
            probe()
    begun = generator()
    next(begun)
    thread = threading.Thread(target=in_thread, args=(begun,))
    thread.start()
    thread.join()


class Name(str):
    """Its text lies apart from the object."""


def run(source: str, file: str) -> None:
    exec(compile(source, file, "exec"), {"probe": probe, "note": note, "gpu": gpu})


def generated() -> None:
    # Line tables have other forms for long jumps, backward ones, wide lines and long runs.
    run("probe(" + "\n" * 5000 + "probe()" + "\n" * 200 + ")\n" + "gpu.sync;" * 300 + "probe()", "far.py")
    for name in ("größe", "長さ", "𠀀"):
        run(f"def {name}():\n probe()\n{name}()", f"{name}.py")
    run("probe()", os.fsdecode(b"caf\xe9.py"))
    run("probe()", Name("subclass.py"))
    # Each code object dies, and leaves its address to the next.
    for index in range(40):
        run("\n" * index + "probe()", "shifted.py")
        run("probe()", f"renamed{index:02}.py")


def recurse(depth: int, then: Callable[[], int]) -> int:
    return recurse(depth - 1, then) if depth else then()


def python_frames(part: dict[str, Any]) -> list[tuple[str, str, int]]:
    return [(frame["function"], frame["file"], frame["line"]) for frame in part["stack"] if frame.get("python")]


constructs()
generated()
recurse(100, probe)
with open(sys.argv[1], encoding="utf-8") as lines:
    findings = [json.loads(line) for line in lines]
for index, stack in enumerate(expected):
    finding = findings[index]
    assert python_frames(finding["touch"]) == stack, (finding["touch"], stack)
    assert python_frames(finding["launch"])[1:] == stack, (finding["launch"], stack)
    assert len(finding["touch"]["stack"]) == len(stack), finding["touch"]
print(len(findings), "of", len(expected), "stacks agree")
