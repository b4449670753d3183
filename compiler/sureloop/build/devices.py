"""Asks NVIDIA's driver which GPUs there are, and which of them has an array."""

import ctypes
import functools

from sureloop.build.toolchain import ToolchainError, nvcc_path

_DRIVER = "libcuda.so.1"
_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
_ORDINAL = 9  # CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
_OLDEST = 80


def capability(device: int | None = None) -> int:
    """Such as 86 for compute capability 8.6. With no number, that of the thread's current GPU."""
    driver, handle = _driver(), ctypes.c_int()
    if device is not None or driver.cuCtxGetDevice(ctypes.byref(handle)) != 0:
        _require(driver, driver.cuDeviceGet(ctypes.byref(handle), device or 0))
    major, minor = ctypes.c_int(), ctypes.c_int()
    for part, attribute in (major, _MAJOR), (minor, _MINOR):
        _require(driver, driver.cuDeviceGetAttribute(ctypes.byref(part), attribute, handle))
    found = 10 * major.value + minor.value
    if found < _OLDEST:
        raise ToolchainError(
            f"GPU {handle.value} has compute capability {found / 10}, "
            f"and sureloop needs {_OLDEST / 10} or later"
        )
    return found


def holder_of(address: int) -> int:
    """The GPU that has this memory. Without an address it is the current one, or else the first."""
    driver, device = _driver(), ctypes.c_int()
    if not address:
        return 0 if driver.cuCtxGetDevice(ctypes.byref(device)) else device.value
    if driver.cuPointerGetAttribute(ctypes.byref(device), _ORDINAL, ctypes.c_uint64(address)):
        raise BufferError("CUDA does not know its address")
    return device.value


def wait_for(stream: int, device: int) -> None:
    """Streams 1 and 2 are the default ones of a context, so the GPU's own is made current."""
    driver, handle, context = _driver(), ctypes.c_int(), ctypes.c_void_p()
    _require(driver, driver.cuDeviceGet(ctypes.byref(handle), device))
    _require(driver, driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), handle))
    _require(driver, driver.cuCtxPushCurrent_v2(context))
    status = driver.cuStreamSynchronize(ctypes.c_void_p(stream))
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    driver.cuDevicePrimaryCtxRelease_v2(handle)
    if status:
        raise BufferError(f"waiting for its stream gave CUDA's error {status}")


def instruction_set(capability: int) -> str:
    """Later devices lack some of Hopper's instructions, so they get the older code."""
    return "sm_90" if capability == 90 else "sm_80"


@functools.cache
def _driver() -> ctypes.CDLL:
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        raise _no_gpu(f"NVIDIA's driver, {_DRIVER}, is not installed") from None
    _require(driver, driver.cuInit(0))
    return driver


def _require(driver: ctypes.CDLL, status: int) -> None:
    if status != 0:
        text = ctypes.c_char_p()
        driver.cuGetErrorString(status, ctypes.byref(text))
        raise _no_gpu(text.value.decode() if text.value else f"the driver gave error {status}")


def _no_gpu(cause: str) -> ToolchainError:
    lines = [f"cannot find a GPU: {cause}; with emulate=True the same code runs on the CPU"]
    try:
        nvcc_path()
    except ToolchainError as error:
        lines.append(str(error))
    return ToolchainError("\n".join(lines))
