"""Syncs before things that read the clock. The mark on each says whether a timing may depend on it."""

import logging
import threading
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter as pc

import gpu

wait = gpu.driver.cuCtxSynchronize


def repeated() -> None:
    gpu.launch()
    wait()  # timed by timeit


def pooled() -> None:
    gpu.launch()
    wait()  # timed by the main thread


pc()
gpu.launch()
wait()  # timed under another name
pc()
gpu.launch()
wait()  # untimed before a sleep
time.sleep(0.001)
gpu.launch()
wait()  # untimed before a lock
lock = threading.Lock()
lock.acquire(timeout=1)
gpu.launch()
wait()  # untimed before a log's line
logging.warning("done")
gpu.launch()
timeit.repeat(repeated, number=2, repeat=2)
pool = ThreadPoolExecutor()
pool.submit(pooled).result()
time.time()
