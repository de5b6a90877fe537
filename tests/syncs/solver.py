"""Stands for an installed library that syncs on two lines of its own."""

import gpu


def solve() -> None:
    data = gpu.allocate()
    gpu.launch()
    gpu.sync()  # the spare sync
    gpu.launch()
    gpu.sync()  # the sync that stays
    data[0] = 1
