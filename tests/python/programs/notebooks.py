"""Usage: notebooks.py CASE COMMAND SCRATCH. Installs a kernel with the command, and runs the case's cells in it."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

CASE, COMMAND, SCRATCH = sys.argv[1:]
START = "import gpu\ndata = gpu.allocate()"
BUG = "gpu.launch()\nfirst = data[0]"
CLEAN = "gpu.launch()\ngpu.sync()\nfirst = data[0]"
TITLE = "umguard: host read of managed memory while the GPU is active"
AGAIN = "has happened again"
SIMULATOR_NOTICE = re.compile(r"simulated CUDA driver: .*\n")
PATIENCE = 100


def install(*flags: str) -> None:
    subprocess.run([COMMAND, "jupyter", f"--python={sys.executable}", f"--prefix={SCRATCH}", *flags], check=True)


def run_notebook(*sources: str, kernel: str = "umguard") -> list[str]:
    """Returns the text of each cell's output, and prints it for a case that fails."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    NotebookClient(notebook, kernel_name=kernel, allow_errors=True, startup_timeout=PATIENCE).execute()
    texts = ["".join(output.get("text") or output.get("ename") or "" for output in cell.outputs)
             for cell in notebook.cells]
    print(*texts, sep="\n--------\n", file=sys.stderr)
    return [SIMULATOR_NOTICE.sub("", text) for text in texts]


def expect_report(text: str, cell: int, line: int, source: str, function: str = "<module>") -> None:
    place = f"Cell In[{cell}], line {line}"
    assert text.count(TITLE) == 1, text
    assert f"{TITLE}\n  #0 {function} {place}\n{line:9} | {source}\n" in text, text
    assert f"SUMMARY: umguard: illegal-read {place} in {function}\n" in text, text
    assert not re.search(r"\d\.py:", text), text


def a_report_is_in_its_cell_alone() -> None:
    install()
    cells = run_notebook(START, CLEAN, BUG, CLEAN, BUG + "\n1 / 0", "gpu.launch()", "total = data[0] + 1", CLEAN)
    assert [cells[i] for i in (0, 1, 3, 5, 7)] == [""] * 5
    expect_report(cells[2], 3, 2, "first = data[0]")
    assert "<module> Cell In[1], line 2\n        2 | data = gpu.allocate()\n" in cells[2]
    assert "interactiveshell" not in cells[2] and "in libraries" not in cells[2].rpartition("Cell In[3], line 1")[2]
    expect_report(cells[4], 5, 2, "first = data[0]")
    assert "ZeroDivisionError" in cells[4]
    expect_report(cells[6], 7, 1, "total = data[0] + 1")
    assert "<module> Cell In[6], line 1\n" in cells[6]
    assert AGAIN not in "".join(cells)


def a_cell_that_runs_again_is_reported_again() -> None:
    install()
    loop = "for _ in range(3):\n    gpu.launch()\n    data[0]"
    cells = run_notebook(START, loop, CLEAN, loop, CLEAN)
    expect_report(cells[1], 2, 3, "data[0]")
    expect_report(cells[3], 4, 3, "data[0]")
    assert AGAIN not in cells[1] and AGAIN in cells[3]
    assert cells[2] == cells[4] == ""


def threads_magics_and_children_are_reported() -> None:
    install()
    cells = run_notebook(
        START + "\nimport sys, threading\ndef read():\n    gpu.launch()\n    return data[0]",
        "thread = threading.Thread(target=read)\nthread.start()\nthread.join()",
        "%%capture\nread()",
        "import asyncio\nawait asyncio.sleep(0)\n" + BUG,
        "!{sys.executable} -c 'import gpu; data = gpu.allocate(); gpu.launch(); data[0]'",
        CLEAN)
    expect_report(cells[1], 1, 6, "return data[0]", "read")
    expect_report(cells[2], 1, 6, "return data[0]", "read")
    assert "Cell In[3], line 1" in cells[2]
    expect_report(cells[3], 4, 4, "first = data[0]")
    assert cells[4].count(TITLE) == 1
    assert cells[5] == ""


def a_race_is_drawn_with_its_cells() -> None:
    install()
    fill = "gpu.driver.cuMemsetD8Async(memory, 7, size, gpu.stream());"
    cells = run_notebook(
        "import ctypes, gpu\nmemory, size = ctypes.c_size_t(), ctypes.c_size_t(64)\n"
        "gpu.driver.cuMemAlloc_v2(ctypes.byref(memory), size);", fill, "\n".join(["pass"] * 10 + [fill]))
    assert cells[:2] == ["", ""]
    rows = cells[2].partition("\n    stream ")[2].splitlines()[1:5]
    assert "at Cell In[2], line 1 " in rows[1] and rows[3].endswith("at Cell In[3], line 11")
    assert len({row.index("|") for row in rows}) == 1


def a_cell_has_a_plain_kernels_arguments() -> None:
    install()
    parse = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('-f')\nparser.parse_args();"
    assert run_notebook(parse) == [""]


def a_timed_cell_is_named_by_its_own_lines() -> None:
    install()
    cells = run_notebook(START, f"%%time\nx = 1\n{BUG}")
    expect_report(cells[1], 2, 4, "first = data[0]")
    assert "and Cell In[2], line 4." in cells[1] and "run_cell_magic" not in cells[1]


def a_sync_kernel_cures_in_silence() -> None:
    install("--name=cured", "--mode=sync")
    assert run_notebook(START, BUG + "\nprint('alive')", kernel="cured") == ["", "alive\n"]


def a_report_comes_while_its_cell_runs() -> None:
    install()
    manager, client = start_new_kernel(PATIENCE, "umguard")
    try:
        client.execute(START)
        request = client.execute(f"{BUG}\nimport time\ntime.sleep(1000)")
        while TITLE not in (message := client.get_iopub_msg(timeout=PATIENCE))["content"].get("text", ""):
            pass
        assert message["parent_header"]["msg_id"] == request
        expect_report(message["content"]["text"], 2, 2, "first = data[0]")
    finally:
        manager.shutdown_kernel(now=True)


def interrupt_restart_and_shutdown() -> None:
    install()
    manager, client = start_new_kernel(PATIENCE, "umguard")

    def run(source: str) -> str:
        """Interrupts the cell when it prints "waiting"."""
        texts = []

        def take(message: dict) -> None:
            texts.append(message["content"].get("text") or message["content"].get("ename") or "")
            if texts[-1].startswith("waiting"):
                manager.interrupt_kernel()

        client.execute_interactive(source, output_hook=take, timeout=PATIENCE)
        return "".join(texts)

    try:
        # With a process in between, an interrupt would come twice, and the kernel would not see Jupyter die.
        assert run("import os, time\nprint(os.getppid())") == f"{os.getpid()}\n"
        assert run("print('waiting', flush=True)\nwhile True: time.sleep(0.01)") == "waiting\nKeyboardInterrupt"
        expect_report(run(f"{START}\n{BUG}"), 3, 4, "first = data[0]")

        manager.restart_kernel()
        client.wait_for_ready(PATIENCE)
        again = run(f"{START}\n{BUG}")
        expect_report(again, 1, 4, "first = data[0]")
        assert AGAIN not in again
        process = manager.provisioner.process
    finally:
        manager.shutdown_kernel()
    assert process.returncode == 66, "the kernel should have left by itself, and not been killed"


def the_report_of_a_crash_is_in_jupyters_log() -> None:
    install("--mode=abort")
    reader, writer = os.pipe()
    manager, client = start_new_kernel(PATIENCE, "umguard", stderr=writer)
    os.close(writer)
    try:
        client.execute(f"{START}\n{BUG}")
        with open(reader) as file:
            log = file.read()
    finally:
        manager.shutdown_kernel(now=True)
    assert log.count(TITLE) == 1, log


os.environ.update(JUPYTER_PATH=f"{SCRATCH}/share/jupyter", JUPYTER_RUNTIME_DIR=SCRATCH, IPYTHONDIR=SCRATCH,
                  PYTHONPATH=str(Path(__file__).parent), PYTHONDONTWRITEBYTECODE="1")
globals()[CASE]()
