"""Runs tests of CPython's own, with the GPU busy, and prints how each one ended.

Usage: cpython_host.py BUSY_LIBRARY TEST...
"""
import contextlib
import ctypes
import os
import sys
import tempfile
import unittest

from test import support


def main(library: str, *names: str) -> None:
    support.use_resources = []  # so none of them leaves this machine
    support.verbose = 0
    ctypes.CDLL(library).keep_gpu_busy()
    result = unittest.TestResult()
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        os.chdir(folder)
        unittest.defaultTestLoader.loadTestsFromNames(f"test.{name}" for name in names).run(result)
    for outcome, tests in ("failed", result.failures + result.errors), ("skipped", result.skipped):
        for test, details in tests:
            print(outcome, test.id())
            print(details, file=sys.stderr)
    print("passed", result.testsRun - len(result.failures + result.errors + result.skipped))


if __name__ == "__main__":
    main(*sys.argv[1:])
