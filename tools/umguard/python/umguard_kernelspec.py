"""Installs the kernelspec for this Python. `umguard jupyter` runs this, with arguments that it has checked."""

import os
import sys
import tempfile
from pathlib import Path

STATUS_BAD_INPUT = 2


def install(command: str, options: str, name: str, place: str) -> str:
    """`place` is --user, --sys-prefix or --prefix=FOLDER. Returns the kernelspec's folder."""
    from ipykernel.kernelspec import write_kernel_spec
    from jupyter_client.kernelspec import KernelSpecManager

    # As in ipykernel's own kernelspec. Its debugger warns of frozen modules.
    kernel = [sys.executable, "-Xfrozen_modules=off", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    # A kernel that went on without the extension would show no reports, and so look clean.
    kernel += ["--ext=umguard_jupyter", "--IPKernelApp.reraise_ipython_extension_failures=True"]
    overrides = {"argv": [command, "kernel", options, *kernel], "display_name": f"Python ({name})"}
    prefix = sys.prefix if place == "--sys-prefix" else os.path.expanduser(place.partition("=")[2]) or None
    with tempfile.TemporaryDirectory() as temporary:
        folder = write_kernel_spec(Path(temporary, "kernel"), overrides)
        return KernelSpecManager().install_kernel_spec(folder, name, user=not prefix, prefix=prefix)


def main() -> int:
    command, options, name, place = sys.argv[1:]
    try:
        folder = install(command, options, name, place)
    except ImportError as error:
        problem = (f"the kernel needs ipykernel, and {sys.executable} says: {error}. "
                   "Run 'pip install ipykernel' for that Python, or name another with --python")
    except (OSError, ValueError) as error:
        problem = f"cannot install the kernel: {error}"
    else:
        print(f"Installed the kernel 'Python ({name})' in {folder}. It runs {sys.executable}.")
        return 0
    print(f"umguard: {problem}", file=sys.stderr)
    return STATUS_BAD_INPUT


if __name__ == "__main__":
    sys.exit(main())
