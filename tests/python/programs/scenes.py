"""Runs the function that the argument names."""

import ctypes
import os
import sys
import threading

import gpu

extension = ctypes.CDLL(os.environ["EXTENSION"])
vendor = ctypes.CDLL(os.environ["EXTENSION"].replace("libextension", "libvendor"))  # the same, stripped
data = gpu.allocate(1 << 16)


def numpy() -> None:
    import numpy as np

    # Large enough for NumPy to let go of the GIL.
    view = np.frombuffer(data, dtype=np.int32)
    for _ in range(2):
        gpu.launch()
        np.sum(view)  # sums
    gpu.launch()
    view += 1  # adds


def deep() -> None:
    gpu.launch()
    extension.read_at_depth(data, 200)  # calls deep


def worker() -> None:
    gpu.launch()
    extension.read_on_thread(data)


def pool() -> None:
    for turn in range(2):
        gpu.launch()
        if turn == 0:
            vendor.read_in_parallel(data)  # calls the pool
        else:
            vendor.read_in_parallel(data)  # calls it again


def lone_worker() -> None:
    gpu.launch()
    vendor.read_on_thread(data)


def launchers() -> None:
    # One Python line, and two launches at the same depth below it.
    for which in (0, 0, 0, 1):
        extension.launch_either(which, gpu.driver.cuLaunchKernel, gpu.kernel)  # launches either
    print(data[0])


def hot() -> None:
    # Every turn takes the same path, so the last one stays in the compiled code.
    turns = [(ctypes.c_int * 1)()] * 50000 + [data]
    compiled = False
    gpu.launch()
    for array in turns:
        compiled = sys._jit.is_active()
        array[0]  # reads when hot
    print("compiled:", compiled)


def locked() -> None:
    # A free-threaded build has a mutex in each object: ob_mutex.
    mutex = ctypes.c_uint8.from_address(id(locked.__code__) + 10)
    gpu.launch()
    mutex.value = 1
    data[0]  # reads when locked
    mutex.value = 0


class Last:
    """Dies when the interpreter shuts down."""

    def __init__(self) -> None:
        # The module's globals are gone by then.
        self.launch = gpu.driver.cuLaunchKernel
        self.kernel, self.data = gpu.kernel, data

    def __del__(self) -> None:
        self.launch(self.kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
        self.data[0] = 1


def shutdown() -> None:
    globals()["last"] = Last()


def daemons() -> None:
    started = threading.Barrier(4)

    def work() -> None:
        gpu.launch()
        started.wait()
        extension.launch_for_good(gpu.driver.cuLaunchKernel, gpu.kernel)

    for _ in range(3):
        threading.Thread(target=work, daemon=True).start()
    started.wait()


globals()[sys.argv[1]]()
