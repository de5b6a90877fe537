"""Replaces this process with the native command. It must run on the Jetson Nano's Python 3.6."""

import os
import signal
import sys
from pathlib import Path

STATUS_UNGUARDED = 125


def find_command() -> Path:
    """The command's prefix is above this package: just above with `pip install --target`, else some folders up."""
    package = Path(__file__).absolute().parent
    for prefix in package.parents:
        if (prefix / "bin/umguard").is_file() and (prefix / "libexec/libumguard.so").is_file():
            return prefix / "bin/umguard"
    print(f"umguard: no folder above {package} has bin/umguard and libexec/libumguard.so", file=sys.stderr)
    sys.exit(STATUS_UNGUARDED)


def given_environment() -> "dict[bytes, bytes]":
    """The environment that this process was started with. In the C locale, Python has since set LC_CTYPE."""
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {name: value for name, _, value in entries if name}


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["jupyter"]:
        arguments.insert(1, f"--python={sys.executable}")
    # Python ignores these two when it starts, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execve(find_command(), ["umguard", *arguments], given_environment())


if __name__ == "__main__":
    main()
