"""Fails the test during which libumguard found an error, with its report.

pytest finds it by its entry point, where pip has installed it or `umguard run` has put it on PYTHONPATH. Without the
library it does nothing.
It must load in any Python 3 that runs pytest, such as the Jetson Nano's 3.6, so the annotations are quoted.
"""

import sys
from collections.abc import Callable, Generator

import pluggy
import pytest


class Guard:
    """The hooks, in one pytest process: under xdist, each worker has its own."""

    def __init__(self, next_report: "Callable[[], bytes | None]") -> None:
        self.next_report = next_report

    def take_reports(self) -> str:
        # A thread that keeps making an error would never let the list end.
        reports: list[bytes] = []
        for report in iter(self.next_report, None):
            if report in reports:
                break
            reports.append(report)
        return b"\n".join(reports).decode()

    def print_strays(self) -> None:
        """An error outside any test fails none, and pytest drops what was printed while it collected."""
        reports = self.take_reports()
        if reports:
            sys.stderr.write("\numguard: outside any test:\n" + reports)

    def pytest_collection_finish(self) -> None:
        self.print_strays()

    def pytest_runtest_logstart(self) -> None:
        self.print_strays()

    # Outermost, so that it has the last word over xfail.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> "Generator[None, pluggy.Result[pytest.TestReport], None]":
        result = (yield).get_result()
        reports = self.take_reports()
        if not reports:
            return
        add_section = getattr(result.longrepr, "addsection", None)
        if not result.failed:
            result.longrepr = reports
        elif add_section:
            add_section("umguard", reports)
        else:
            result.longrepr = f"{result.longrepr}\n{reports}"
        result.outcome = "failed"
        vars(result).pop("wasxfail", None)


def pytest_configure(config: "pytest.Config") -> None:
    try:
        import ctypes

        next_report = ctypes.CDLL(None).umguard_next_report
    except (ImportError, AttributeError):
        return
    next_report.restype = ctypes.c_char_p
    config.pluginmanager.register(Guard(next_report))
