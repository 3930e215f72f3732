"""The `jit` device. It compiles bitcode as it loads it, and runs workgroups on one thread."""

import ctypes
import os
import re
from collections.abc import Callable, Sequence
from ctypes import c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from itertools import chain, product
from typing import Any

from llvmlite import binding

from halbuild.package.manifest import Export, Variant
from halbuild.plugin import llvm
from halbuild.runtime import Device
from halbuild.runtime.commands import (
    Argument,
    Kernel,
    Memory,
    Recording,
    Region,
    Waves,
    Zero,
    resolve,
)
from halbuild.runtime.device import Limits, select
from halbuild.runtime.local.memory import HostMemory

_KERNEL = ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_uint32, c_uint32)


class _Dispatch(ctypes.Structure):
    """`halbuild_dispatch`, of <halbuild/kernel.h>."""

    _fields_ = (
        ("bindings", ctypes.POINTER(c_void_p)),
        ("binding_bytes", ctypes.POINTER(c_uint64)),
        ("constants", ctypes.c_char_p),
        ("workgroup_count", c_uint32 * 3),
    )


@dataclass(frozen=True, eq=False)
class _JitKernel(Kernel):
    function: Callable[..., None]
    engine: Any
    """It owns the code."""


class JitDevice(Device):
    kind = "jit"

    def __init__(self, selector: str = "") -> None:
        name, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
        select(self.kind, [name], selector)
        super().__init__(name, subgroup_size=1, limits=Limits())
        self._machine = llvm.Machine(binding.get_process_triple(), name, features)

    def lacks(self, variant: Variant) -> list[str]:
        return [] if variant.architecture == os.uname().machine else [variant.architecture]

    def allocate(self, nbytes: int) -> Memory:
        return HostMemory.allocate(nbytes)

    def load(self, binary: bytes) -> object:
        # clang has marked each function as being for the baseline CPU.
        text = re.sub(
            r' "(target-cpu|target-features|tune-cpu)"="[^"]*"', "", str(llvm.parse(binary))
        )
        ir = llvm.parse(text)
        llvm.optimize(ir, self._machine, "performance")
        engine = binding.create_mcjit_compiler(
            ir, llvm.target_machine(self._machine, "performance")
        )
        engine.finalize_object()
        return engine

    def kernel(self, loaded: Any, export: Export) -> Kernel:
        return _JitKernel(export, _KERNEL(loaded.get_function_address(export.entry_point)), loaded)

    def record(self, waves: Waves) -> Recording:
        return _InOrder(waves)


class _InOrder(Recording):
    def __init__(self, waves: Waves) -> None:
        self._commands = list(chain.from_iterable(waves))

    def run(self, arguments: Sequence[Argument], constants: Sequence[bytes] = ()) -> None:
        for command in self._commands:
            if isinstance(command, Zero):
                ctypes.memset(_place(command.binding, arguments)[0], 0, command.nbytes)
                continue
            assert isinstance(command.kernel, _JitKernel)
            places = [_place(each, arguments) for each in command.bindings]
            dispatch = _Dispatch(
                (c_void_p * len(places))(*(address for address, _ in places)),
                (c_uint64 * len(places))(*(nbytes for _, nbytes in places)),
                resolve(command.constants, constants),
                command.workgroups,
            )
            for group in product(*map(range, command.workgroups)):
                command.kernel.function(ctypes.byref(dispatch), *group)


def _place(given: Region | int, arguments: Sequence[Argument]) -> tuple[int, int]:
    """An address and a size. The host's arrays are used where they are."""
    argument = resolve(given, arguments)
    if isinstance(argument, Region):
        return argument.memory.address + argument.offset, argument.nbytes
    return argument.data.ctypes.data, argument.data.nbytes
