"""Runs each workload in kernels/bench bare, under each mode and gate, with launch blocking and under
compute-sanitizer, and prints medians, spread and ratios as Markdown.

One process for each configuration stays alive, and they take short turns at a workload. Each turn is compared with the
baseline's in the same round, so that drift in the machine's speed cancels. The processes are replaced a few times,
because a process's layout in memory matters too.
"""
import argparse
import collections
import importlib.util
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

import benchmark_report

LIBRARY = os.path.abspath("build/libumguard.so")
BARE, BLOCKING, SANITIZER = "bare", "launch blocking", "compute-sanitizer"

# For each row's title, or each unit, count and quantity of growth: the figures of each configuration.
Samples = dict[str | tuple[str, int, str], dict[str, list[float]]]


SHARE, WATCHING = "share", ("watch=all, sync", "watch=all, report")


class Row(NamedTuple):
    title: str
    workload: str
    against: tuple[str, str, str] | None = None  # a configuration, a workload, and that in words; else the same, bare
    buggy: bool = False  # runs only where something cures it
    ballast: str | None = None  # set up beforehand, and taken down with the parameter 0
    only: tuple[str, ...] = ()  # the configurations that it is about, if not all
    host_side: bool = False
    difference: bool = False
    slow: bool = False  # gets few rounds
    callbacks: bool = False  # a process pays for retags once it has had one, so these rows get processes of their own


SIZES = {"4 KiB": 4 << 10, "4 MiB": 4 << 20, "64 MiB": 64 << 20, "512 MiB": 512 << 20}
SYNCED, BY_HAND = "bare, with the sync", "bare, on pinned memory"
ROWS = [
    Row("launch", "launch 0"),
    Row("launch, sync", "launch_sync 0"),
    Row("launch, 64 streams", "launch 64"),
    Row("launch, 8 threads", "launch_threads 8", slow=True),
    Row("launch, sync; 100,000 allocations", "launch_sync 0", ballast="carry_allocations 100000"),
    *(Row(f"launch, sync, touch; {name}", "touch_buffer 1", ballast=f"carry_buffer {size}")
      for name, size in SIZES.items()),
    *(Row(f"launch, cured touch; {name}", "touch_buffer 0", (BARE, "touch_buffer 1", SYNCED), True,
          f"carry_buffer {size}") for name, size in SIZES.items()),
    Row("1 ms kernel, cured touch", "cure 1000", (BARE, "touch 1000", SYNCED), True),
    Row("100 launches, cured touch", "cure_many 100", (BLOCKING, "cure_many 100", BLOCKING), True),
    Row("conjugate gradient", "conjugate_gradient 1048576", slow=True),
    Row("multigrid", "multigrid 500", slow=True),
    Row("pipeline frame, attached buffers", "pipeline 16", slow=True),
    Row("camera frame", "camera 0", (BARE, "camera 1", BY_HAND), True, slow=True, callbacks=True),
    Row("camera latency, 99th percentile", "camera_latency 0", (BARE, "camera_latency 1", BY_HAND), True,
        only=(SHARE,), slow=True, callbacks=True),
    *(Row(f"upload, sync; {name}", "upload 0", ballast=f"carry_staging {SIZES[name]}", only=WATCHING)
      for name in ("4 KiB", "4 MiB", "64 MiB")),
    *(Row(f"copy on the device; {name}", f"device_copies {streams}",
          ("native, sync", f"device_copies {streams}", "sync mode, which checks no streams"), only=("native, report",),
          difference=True) for streams, name in ((1, "one stream"), (2, "two streams"))),
    Row("sweep of 128 MiB", "sweep_managed 0", (BARE, "sweep_device 0", "bare, on device memory"), slow=True),
    Row("allocate and free 4 KiB", "allocate 4096", host_side=True),
    Row("allocate and free 4 MiB", "allocate 4194304", host_side=True),
    Row("memcpy, 16 bytes", "copy 16", host_side=True, difference=True),
    Row("memcpy, 4 KiB", "copy 4096", host_side=True),
]
# A process that waits for its turn saves up its budget, so these get a fresh one for each figure.
STEADY_ROWS = [Row(f"launch, sync, {whose}; {name}", f"touch_buffer_among_threads {elsewhere}",
                   ballast=f"carry_buffer {SIZES[name]}")
               for elsewhere, whose in enumerate(("touch beside another thread", "another thread's touch"))
               for name in ("4 KiB", "4 MiB", "512 MiB")]
TORCH_ROWS = [Row("PyTorch training step", "train 1"), Row("PyTorch launch", "launch 5000")]
JOB_ROWS = [Row(f"PyTorch job: {title}", f"{name} 150") for title, name in [
    ("ResNet-18, pinning DataLoader", "resnet"), ("transformers' generate", "generate"), ("save_on_cpu", "save_on_cpu"),
    ("FSDP2, CPU offload", "fsdp_offload"), ("100 calls of item()", "item"), ("100 small uploads", "small_uploads"),
    ("offload from one flat buffer", "flat_offload")]]
TRAINING_ROWS = [Row(f"200 steps with a prefetcher: {title}", name) for title, name in [
    ("ResNet-18, 32 pixels", "resnet-32"), ("ResNet-18, 112 pixels", "resnet-112"), ("a small GPT-2", "gpt2")]]
GROWTH = [("allocations", "many_allocations", "carry_allocations 0", (10000, 100000)),
          ("streams", "many_streams", "many_streams 0", (100, 1000))]


class Process:
    """The workloads' program in one configuration."""

    def __init__(self, name: str, command: list[str], cures: bool) -> None:
        self.name, self.cures = name, cures
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.child.stdout
        self.output = self.child.stdout

    def send(self, workload: str) -> None:
        self.workload = workload
        print(workload, file=self.child.stdin, flush=True)

    def figure(self) -> float:
        for line in self.output:
            if line.startswith("= "):
                return float(line[2:])
        sys.exit(f"tools/bench: '{self.workload}' failed under {self.name}, with status {self.child.wait()}")

    def run(self, workload: str) -> float:
        self.send(workload)
        return self.figure()

    def end(self) -> None:
        self.child.communicate()
        if self.child.returncode:
            sys.exit(f"tools/bench: the workloads ended with status {self.child.returncode} under {self.name}")


def run_on_all(processes: list[Process], workload: str) -> list[float]:
    for process in processes:
        process.send(workload)
    return [process.figure() for process in processes]


def guarded(options: str) -> list[str]:
    return ["env", f"UMGUARD_OPTIONS={options},exitcode=0,log_path=/dev/null", f"LD_PRELOAD={LIBRARY}"]


def watching(command: list[str]) -> Iterator[tuple[str, list[str], bool]]:
    for name, mode in zip(WATCHING, ("sync", "report"), strict=True):
        yield name, guarded(f"watch=all,mode={mode}") + command, False


def configurations(best_gate: str, program: str, prefix: list[str], gpu: bool) -> Iterator[tuple[str, list[str], bool]]:
    """Yields each one's name, its command, and whether it runs the rows in which a sync is missing."""
    limited = best_gate == "native"
    yield BARE, prefix + [program], False
    for gate in dict.fromkeys([best_gate, "pinned", "native"]):
        for mode in "sync", "report":
            command = prefix + guarded(f"gate={gate},mode={mode}") + [program]
            yield f"{gate}, {mode}", command, gate != "native" or limited
    yield SHARE, prefix + guarded("mode=share") + [program], True
    if gpu:
        yield from watching([program])
    if gpu:
        yield BLOCKING, ["env", "CUDA_LAUNCH_BLOCKING=1", program], True
        if shutil.which(SANITIZER):
            yield SANITIZER, [SANITIZER, program], False
        else:
            print("compute-sanitizer is not in PATH, and is left out.\n")


def measure_rows(rows: list[Row], processes: list[Process], rounds: int, samples: Samples) -> None:
    by_name = {process.name: process for process in processes}
    for ballast in dict.fromkeys(row.ballast for row in rows):
        # compute-sanitizer's time for a launch grows with the allocations, to seconds.
        taking_part = [process for process in processes
                       if process.name != SANITIZER or not (ballast or "").startswith("carry_allocations")]
        if ballast:
            run_on_all(taking_part, ballast)
        for row in (row for row in rows if row.ballast == ballast):
            base, base_workload, _ = row.against or (BARE, row.workload, BARE)
            turns = [(by_name[base], base_workload, "base")]
            turns += [(process, row.workload, process.name) for process in taking_part
                      if (process.name, row.workload) != (base, base_workload) and (process.cures or not row.buggy)
                      and (process.name in row.only or not row.only)]
            for round_number in range(-(-rounds // 5) if row.slow else rounds):
                times = {column: process.run(workload)
                         for process, workload, column in random.sample(turns, len(turns))
                         if process.name != SANITIZER or round_number == 0}
                base_time = times.pop("base")
                samples[row.title]["base"].append(base_time)
                for column, time_taken in times.items():
                    figure = time_taken - base_time if row.difference else time_taken / base_time
                    samples[row.title][column].append(figure)
        if ballast:
            run_on_all(taking_part, ballast.split()[0] + " 0")


def measure_steadily(row: Row, setups: list[tuple[str, list[str], bool]], samples: Samples) -> None:
    times = {}
    for setup in random.sample(setups, len(setups)):
        process = Process(*setup)
        process.run(row.ballast or "resident 0")
        times[process.name] = process.run(row.workload)
        process.end()
    samples[row.title]["base"].append(times[BARE])
    for name, time_taken in times.items():
        samples[row.title][name].append(time_taken / times[BARE])


def measure_growth(processes: list[Process], samples: Samples) -> None:
    """Time, and resident memory less that at the start, for each allocation or stream. Memory that was freed is used
    again, so this comes first in a process's life, and goes from few to many."""
    processes = [process for process in processes if process.name not in (BLOCKING, SANITIZER)]
    run_on_all(processes, "touch 0")
    for process, resident in zip(processes, run_on_all(processes, "resident 0"), strict=True):
        samples["fixed"][process.name].append(resident)
    for unit, workload, undo, counts in reversed(GROWTH):
        before = run_on_all(processes, "resident 0")
        for count in counts:
            for process, start in zip(processes, before, strict=True):
                samples[unit, count, "time"][process.name].append(process.run(f"{workload} {count}"))
                samples[unit, count, "memory"][process.name].append((process.run("resident 0") - start) / count)
            run_on_all(processes, undo)


def measure_start() -> dict[str, list[float]]:
    program = shutil.which("true") or sys.exit("tools/bench: `true` is not in PATH")
    times: dict[str, list[float]] = {BARE: [], "preloaded": []}
    for _ in range(300):
        for name, environment in (BARE, {}), ("preloaded", {"LD_PRELOAD": LIBRARY}):
            start = time.perf_counter_ns()
            _, status = os.waitpid(os.posix_spawn(program, [program], environment), 0)
            times[name].append(time.perf_counter_ns() - start)
            if status:
                sys.exit(f"tools/bench: {program} failed, {name}")
    return times


def duration(nanoseconds: float) -> str:
    scale, unit = (1e6, "ms") if nanoseconds >= 1e6 else (1e3, "µs") if nanoseconds >= 1e3 else (1, "ns")
    return f"{nanoseconds / scale:.3g} {unit}" if nanoseconds / scale < 999 else f"{nanoseconds / scale:.0f} {unit}"


def spread(values: list[float]) -> float:
    """Half of the interquartile range."""
    if len(values) < 2:
        return 0
    low, _, high = statistics.quantiles(values, method="inclusive")
    return (high - low) / 2


def absolute(values: list[float]) -> str:
    return f"{duration(statistics.median(values))} ±{100 * spread(values) / statistics.median(values):.0f}%"


def compared(values: list[float], difference: bool) -> str:
    if not values:
        return ""
    if difference:
        return f"{statistics.median(values):+.1f} ns ±{spread(values):.1f}"
    ratio, error = statistics.median(values), spread(values)
    digits = 0 if ratio >= 10 else 2 if ratio >= 0.1 else 4
    return f"{ratio:.{digits}f} ±{error:.{digits}f}"


def print_table(heading: list[str], lines: list[list[str]]) -> None:
    for line in [heading, ["---"] * len(heading)] + lines:
        print("| " + " | ".join(line) + " |")
    print()


def print_rows(rows: list[Row], names: list[str], samples: Samples) -> None:
    columns = [name for name in names if any(samples[row.title][name] for row in rows)]
    columns = [name for name in columns if name != BARE]
    lines = []
    for row in rows:
        figures = samples[row.title]
        lines.append([row.title, row.against[2] if row.against else BARE, absolute(figures["base"])] +
                     [compared(figures[name], row.difference) for name in columns])
    print_table(["Work", "Baseline", "Its time"] + columns, lines)


def print_growth(names: list[str], samples: Samples) -> None:
    names = [name for name in names if samples["fixed"][name]]
    lines = []
    for unit, _, _, counts in GROWTH:
        for count in counts:
            times, memory = samples[unit, count, "time"], samples[unit, count, "memory"]
            lines.append([f"{count:,} {unit}: time for each"] + [absolute(times[name]) for name in names])
            lines.append([f"{count:,} {unit}: bytes for each"] +
                         [f"{statistics.median(memory[name]):.0f}" for name in names])
    fixed = {name: statistics.median(samples["fixed"][name]) for name in names}
    lines.append(["resident at the start, more than bare"] +
                 [f"{(fixed[name] - fixed[BARE]) / 2**20:.1f} MiB" for name in names])
    print_table(["Growth"] + names, lines)


def measure_torch(rows: list[Row], generations: int, rounds: int, samples: Samples) -> None:
    command = [sys.executable, "kernels/bench/torch_loops.py"]
    for _ in range(generations):
        processes = [Process(*setup) for setup in [(BARE, command, False), *watching(command)]]
        run_on_all(processes, "launch 1")
        measure_rows(rows, processes, rounds, samples)
        for process in processes:
            process.end()
    print_rows(rows, list(WATCHING), samples)


def measure_jobs(rows: list[Row], generations: int, rounds: int, samples: Samples) -> None:
    """These run as a user's would, so a report is printed and fails the benchmark."""
    command = [sys.executable, "kernels/bench/torch_jobs.py"]
    columns = {"default": "", "budget=off": "budget=off"}
    for _ in range(generations):
        processes = [Process(BARE, command, False)]
        processes += [Process(name, ["env", f"UMGUARD_OPTIONS={options}", f"LD_PRELOAD={LIBRARY}", *command], False)
                      for name, options in columns.items()]
        for row in rows:
            results = run_on_all(processes, row.workload.split()[0] + " 0")
            if not all(math.isclose(result, results[0], rel_tol=1e-3) for result in results):
                sys.exit(f"tools/bench: '{row.title}' gives different results: {results}")
        measure_rows(rows, processes, rounds, samples)
        for process in processes:
            process.end()
    print_rows(rows, list(columns), samples)


def measure_training(rows: list[Row], generations: int, _: int, samples: Samples) -> None:
    """Each figure is a whole run, since most of the cost is at its start. A report fails the benchmark."""
    columns = {BARE: [], "kernels=1": ["UMGUARD_OPTIONS=kernels=1", f"LD_PRELOAD={LIBRARY}"],
               "PyTorch's sanitizer": ["TORCH_CUDA_SANITIZER=1"]}
    for row in generations * rows:
        times, losses = {}, []
        for name, variables in columns.items():
            command = ["env", *variables, sys.executable, "kernels/bench/torch_streams.py", row.workload]
            seconds, loss = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()[-2:]
            times[name] = float(seconds) * 1e9
            losses.append(float(loss))
        if not all(math.isclose(loss, losses[0], rel_tol=1e-3) for loss in losses):
            sys.exit(f"tools/bench: '{row.title}' gives different results: {losses}")
        samples[row.title]["base"].append(times[BARE])
        for name, time_taken in times.items():
            samples[row.title][name].append(time_taken / times[BARE])
    print_rows(rows, list(columns), samples)


def parse_arguments() -> argparse.Namespace:
    def positive(text: str) -> int:
        if not text.isdigit() or not int(text):
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
        return int(text)

    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("--gpu", action="store_true",
                        help="use the machine's GPU; without it, the host-side rows run on the simulated driver")
    parser.add_argument("--no-build", action="store_true", help="use build/ as it is")
    parser.add_argument("--generations", type=positive, default=3, help="how often the processes are made (3)")
    parser.add_argument("--rounds", type=positive, default=25, help="rounds for each row in each generation (25)")
    parser.add_argument("only", nargs="*", metavar="TEXT",
                        help="run only the rows whose titles hold one of these; "
                             "'growth', 'start' and 'report' name the other tables")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()

    def wanted(title: str) -> bool:
        return not arguments.only or any(text in title for text in arguments.only)

    rows = [row for row in ROWS if (arguments.gpu or row.host_side) and wanted(row.title)]
    torch_rows = [row for row in TORCH_ROWS if arguments.gpu and wanted(row.title)]
    job_rows = [row for row in JOB_ROWS if arguments.gpu and wanted(row.title)]
    training_rows = [row for row in TRAINING_ROWS if arguments.gpu and wanted(row.title)]
    steady_rows = [row for row in STEADY_ROWS if arguments.gpu and wanted(row.title)]
    if not (rows or steady_rows or torch_rows or job_rows or training_rows or
            any(map(wanted, ("growth", "start", "report")))):
        sys.exit(f"tools/bench: no row matches {arguments.only}" + ("" if arguments.gpu else " without --gpu"))
    prefix = [] if arguments.gpu else ["build/umguard", "simulate", "full", "--"]
    machine = json.loads(subprocess.run(prefix + ["build/umguard", "info", "--json"], stdout=subprocess.PIPE).stdout)
    if not machine.get("devices"):
        sys.exit("tools/bench: there is no GPU here; leave out --gpu to use the simulated driver")
    print(f"{machine['devices'][0]['name']}: medians of {arguments.generations} × {arguments.rounds} rounds, "
          "± half the interquartile range\n")
    program = "build/kernels/bench/workloads" + ("-static" if arguments.gpu else "")
    setups = list(configurations(machine["gate"], program, prefix, arguments.gpu))

    samples: Samples = collections.defaultdict(lambda: collections.defaultdict(list))
    for callbacks in arguments.generations * (False, True):
        group = [row for row in rows if row.callbacks == callbacks]
        growth = wanted("growth") and not callbacks
        processes = [Process(*setup) for setup in setups if group or growth]
        run_on_all(processes, "resident 0")
        if growth:
            measure_growth(processes, samples)
        measure_rows(group, processes, arguments.rounds, samples)
        for process in processes:
            process.end()

    for row in arguments.generations * steady_rows:
        measure_steadily(row, [setup for setup in setups if setup[0].startswith((BARE, "keys"))], samples)

    if wanted("report"):
        print(benchmark_report.HEADER, *benchmark_report.rows(), sep="\n", end="\n\n")
    names = [name for name, _, _ in setups]
    if rows or steady_rows:
        print_rows(rows + steady_rows, names, samples)
    for chosen, measure, needs in ((torch_rows, measure_torch, ["torch"]),
                                   (job_rows, measure_jobs, ["torch", "torchvision", "transformers"]),
                                   (training_rows, measure_training, ["torch", "torchvision", "transformers"])):
        if chosen and all(map(importlib.util.find_spec, needs)):
            measure(chosen, arguments.generations, arguments.rounds, samples)
        elif chosen:
            print(f"Some rows are left out, since they need {', '.join(needs)}.\n")
    if wanted("growth"):
        print_growth(names, samples)
    if wanted("start"):
        times = measure_start()
        more = statistics.median(times["preloaded"]) - statistics.median(times[BARE])
        print_table(["Work", "Bare", "Preloaded", "More"],
                    [["start of `true`", absolute(times[BARE]), absolute(times["preloaded"]), duration(more)]])


if __name__ == "__main__":
    main()
