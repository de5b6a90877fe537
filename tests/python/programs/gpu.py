"""The driver through ctypes, with a kernel that does nothing."""

import ctypes

PTX = b".version 3.2\n.target sm_30\n.address_size 64\n.visible .entry idle() { ret; }\n"

driver = ctypes.CDLL("libcuda.so.1")
context, module, kernel = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
assert driver.cuInit(0) == 0
assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert driver.cuCtxSetCurrent(context) == 0
assert driver.cuModuleLoadData(ctypes.byref(module), PTX) == 0
assert driver.cuModuleGetFunction(ctypes.byref(kernel), module, b"idle") == 0


def allocate(count: int = 16) -> "ctypes.Array[ctypes.c_int]":
    address = ctypes.c_size_t()
    assert driver.cuMemAllocManaged(ctypes.byref(address), ctypes.c_size_t(4 * count), 1) == 0  # allocates
    return (ctypes.c_int * count).from_address(address.value)


def launch() -> None:
    assert driver.cuCtxSetCurrent(context) == 0
    assert driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0  # launches


def sync() -> None:
    assert driver.cuCtxSynchronize() == 0


def stream() -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    assert driver.cuStreamCreate(ctypes.byref(handle), 0) == 0
    return handle


def download(queue: "ctypes.c_void_p | None") -> "ctypes.Array[ctypes.c_int]":
    """Returns pinned memory that a copy is on its way to."""
    host, device, size = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_size_t(64)
    assert driver.cuMemAllocHost_v2(ctypes.byref(host), size) == 0
    assert driver.cuMemAlloc_v2(ctypes.byref(device), size) == 0
    assert driver.cuMemcpyDtoHAsync_v2(host, device, size, queue) == 0
    return (ctypes.c_int * 16).from_address(host.value)


def fill_twice(*queues: "ctypes.c_void_p | None") -> None:
    device, size = ctypes.c_size_t(), ctypes.c_size_t(64)
    assert driver.cuMemAlloc_v2(ctypes.byref(device), size) == 0
    for queue in queues:
        assert driver.cuMemsetD8Async(device, 7, size, queue) == 0
