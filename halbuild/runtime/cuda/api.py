"""The CUDA driver API, through `cuda-bindings`."""

import importlib
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

from halbuild.errors import DeviceError
from halbuild.runtime.device import FORK_HINT

Handle = Any


@cache
def _driver() -> ModuleType:
    try:
        driver = importlib.import_module("cuda.bindings.driver")
    except ImportError:
        message = "the cuda device needs the Python package `cuda-bindings`"
        raise DeviceError(message, hint="pip install 'halbuild[cuda]'") from None
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise DeviceError("NVIDIA's driver, libcuda.so.1, is not installed") from None
    if status.name == "CUDA_ERROR_NOT_INITIALIZED":
        message = f"CUDA was started before this process was forked ({status.name})"
        raise DeviceError(message, hint=FORK_HINT)
    if status:
        raise DeviceError(f"there is no usable CUDA device ({status.name})")
    return driver


class _CudaApi:
    """`cu.MemAlloc` is cuMemAlloc, which gives its results or raises; `cu.CUresult` is a type."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        driver = _driver()
        if name.startswith("CU"):
            value = getattr(driver, name)
        else:
            value = _checked(name, getattr(driver, f"cu{name}"))
        setattr(self, name, value)
        return value


def _checked(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        results = function(*arguments)
        if status := results[0]:
            if status.name == "CUDA_ERROR_NOT_READY":  # This is a query's answer, not a failure.
                return status
            hint = _FAULT_HINT if status.name in _FAULTS else ""
            raise DeviceError(f"cu{name} failed with {status.name}", hint=hint)
        return results[1] if len(results) > 1 else None

    return call


_FAULTS = ("CUDA_ERROR_ILLEGAL_ADDRESS", "CUDA_ERROR_MISALIGNED_ADDRESS")
_FAULT_HINT = "a kernel went out of bounds, and CUDA will not work again in this process"

cu = _CudaApi()
