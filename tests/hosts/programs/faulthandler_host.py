"""Usage: faulthandler_host.py LIBRARY CASE. Guards a managed buffer in an interpreter that handles SIGSEGV itself."""

import ctypes
import faulthandler
import os
import subprocess
import sys

gpu = ctypes.CDLL(sys.argv[1])
gpu.gpu_managed.argtypes = [ctypes.c_size_t]
gpu.gpu_managed.restype = ctypes.c_void_p
gpu.gpu_add.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint]

faulthandler.enable()
gpu.gpu_start()
address = gpu.gpu_managed(4)
counter = ctypes.c_uint.from_address(address)
counter.value = 0


def launch() -> None:
    gpu.gpu_add(None, address, 20000)
    gpu.gpu_missing_sync()


for change in (faulthandler.enable, faulthandler.disable, faulthandler.enable):
    change()
    launch()
    print("counter", counter.value, flush=True)

subprocess.run(["true"], check=True)
reader, writer = os.pipe()
launch()
os.write(writer, counter)
print("written", os.read(reader, 4), flush=True)

if sys.argv[2] == "crash":
    ctypes.string_at(8, 1)
