"""Runs the NVPTX emitter's LLVM IR on this CPU, with a thread for each of a workgroup's.

NVIDIA's intrinsics call back into Python, where they do what the PTX ISA says. Its tables of
fragments are written out here as formulas, and share nothing with halbuild's layouts.
"""

import ctypes
import math
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from llvmlite import binding

from halbuild.lowering.emit.gpu import shared_bytes
from halbuild.lowering.emit.nvptx import nvptx_function
from halbuild.toolchain import llvm

_CALL = re.compile(
    r"call (?:range\(.*?\) )?(?P<result>.+?) @llvm\.nvvm\.(?P<name>[\w.]+)\((?P<arguments>.*)\)"
)
_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_DYNAMIC_SHARED_MEMORY = "external addrspace(3) global [0 x i8]"
_MOST_WORDS = 16
_DTYPES = {"f16": "f2", "f32": "f4", "bf16": "u2", "s8": "i1", "u8": "u1", "s32": "i4"}
_LANES = np.arange(32)[:, None]
_GROUP, _IN_GROUP = _LANES >> 2, _LANES % 4


def _places(m, k, bits):
    """The row and the column of each lane's elements of A, of B and of C."""
    each = 32 // bits
    a, b, c = np.arange(m * k // 32), np.arange(k // 4), np.arange(m // 4)
    is_lower, is_right = (a // each % 2, a // each // 2) if m == 16 else (0, 0)
    return (
        (_GROUP + 8 * is_lower, each * _IN_GROUP + a % each + 4 * each * is_right),
        (each * _IN_GROUP + b % each + 4 * each * (b // each), _GROUP),
        (_GROUP + 8 * (c // 2), 2 * _IN_GROUP + c % 2),
    )


def _mma(shape, types, words):
    m, n, k = map(int, re.findall(r"\d+", shape))
    if types[0] in ("s8", "u8"):
        types = types[0], types[-1], "s32"
    else:
        types = ("bf16", "bf16", "f32") if types == ["bf16"] else ("f16", "f16", types[0])
    places = _places(m, k, 8 * np.dtype(_DTYPES[types[0]]).itemsize)
    matrices, registers = [], words.astype("u4").view("u1")
    for extents, type, place in zip(((m, k), (k, n), (m, n)), types, places, strict=True):
        size = math.prod(extents) // 32 * np.dtype(_DTYPES[type]).itemsize
        own, registers = registers[:, :size].copy().view(_DTYPES[type]), registers[:, size:]
        matrices.append(np.zeros(extents, int if types[2] == "s32" else float))
        matrices[-1][place] = (own.astype("u4") << 16).view("f4") if type == "bf16" else own
    a, b, c = matrices
    return (a @ b + c)[places[2]].astype(_DTYPES[types[2]], order="C").view("u4")


def _ldmatrix(count, is_transposed, addresses):
    assert not (addresses[: 8 * count] % 16).any(), "a row is misaligned"
    rows = b"".join(ctypes.string_at(int(address), 16) for address in addresses[: 8 * count])
    tiles = np.frombuffer(rows, "u2").reshape(count, 8, 8)
    return (tiles.swapaxes(1, 2).copy() if is_transposed else tiles).reshape(count, 64).view("u4").T


def _for_warp(name, words):
    """Each lane's results, from each lane's arguments."""
    match name.split("."):
        case ["mma", shape, "row", "col", *types]:
            return _mma(shape, types, words)
        case ["ldmatrix", "sync", "aligned", "m8n8", count, *rest]:
            return _ldmatrix(int(count[1:]), "trans" in rest, words[:, 0])
        case ["shfl", "sync", "idx", "i32"]:
            return words[words[:, 2] % 32, 1:2]
        case ["shfl", "sync", "bfly", "i32"]:
            return words[words[:, 2].astype(int) ^ _LANES[:, 0], 1:2]
        case ["vote", "any", "sync"]:
            return np.full((32, 1), (words[:, 1] & 1).any())
        case ["vote", "ballot", "sync"]:
            return np.full((32, 1), ((words[:, 1:2].astype(int) & 1) << _LANES).sum())
        case ["bar", "warp", "sync"]:
            return np.zeros((32, 0))
    raise NotImplementedError(name)


def _with_callbacks(text, callback):
    """The module with a function in place of each intrinsic, and the intrinsics' names."""
    calls = {call["name"]: call for call in _CALL.finditer(text)}
    lines = [text.replace("@llvm.nvvm.", "@emulated.").replace("ptx_kernel ", "")]
    for number, (name, call) in enumerate(calls.items()):
        types = [each.rpartition(" ")[0] for each in call["arguments"].split(", ") if each]
        result, parameters = call["result"], (f"{type} %x{n}" for n, type in enumerate(types))
        lines += [
            f"define {result} @emulated.{name}({', '.join(parameters)}) {{",
            f"%in = alloca [{_MOST_WORDS} x i64]\n%out = alloca [{_MOST_WORDS} x i32]",
            f"store [{_MOST_WORDS} x i64] zeroinitializer, ptr %in",
            *(
                f"%at{n} = getelementptr i64, ptr %in, i32 {n}\nstore {type} %x{n}, ptr %at{n}"
                for n, type in enumerate(types)
            ),
            f"call void inttoptr (i64 {callback} to ptr)(i32 {number}, ptr %in, ptr %out)",
            "ret void }"
            if result == "void"
            else f"%r = load {result}, ptr %out\nret {result} %r }}",
        ]
    return "\n".join(lines), list(calls)


class _Warp:
    def __init__(self):
        self.names, self.words = [""] * 32, np.zeros((32, _MOST_WORDS), "u8")
        self.meeting = threading.Barrier(32, self._execute)

    def _execute(self):
        (name,) = set(self.names)
        self.results = _for_warp(name, self.words)


def emulate(kernel, bindings, words, workgroup=(0, 0, 0)):
    """Run one workgroup, of whole warps along x, on arrays and the words of the push constants."""
    count, own, errors = kernel.invocations, threading.local(), []
    warps, barrier = [_Warp() for _ in range(count // 32)], threading.Barrier(count)

    def results(name, arguments):
        warp, lane = warps[own.index // 32], own.index % 32
        match name.split("."):
            case ["read", "ptx", "sreg", "laneid"]:
                return [lane]
            case ["read", "ptx", "sreg", "tid", "x"]:
                return [own.index]
            case ["read", "ptx", "sreg", "ctaid", axis]:
                return [workgroup["xyz".index(axis)]]
            case ["ex2", "approx", *_]:
                return np.exp2(arguments[:1].astype("u4").view("f4")).view("u4")
            case ["membar", _]:
                return []
            case ["barrier", *_]:
                barrier.wait(30)
                return []
        warp.names[lane], warp.words[lane] = name, arguments
        warp.meeting.wait(30)
        return warp.results[lane]

    @_CALLBACK
    def intrinsic(number, arguments, out):
        ctypes.memset(out, 0, 4 * _MOST_WORDS)
        try:
            given = np.frombuffer(ctypes.string_at(arguments, 8 * _MOST_WORDS), "u8")
            returned = np.array(results(names[number], given), "u4").tobytes()
            ctypes.memmove(out, returned, len(returned))
        except Exception as error:  # It cannot pass through the kernel.
            errors.append(error)

    address = ctypes.cast(intrinsic, ctypes.c_void_p).value
    launched = f"addrspace(3) global [{shared_bytes(kernel)} x i8] undef"
    text = nvptx_function(kernel, "kernel").replace(_DYNAMIC_SHARED_MEMORY, launched)
    text, names = _with_callbacks(text, address)
    host = binding.get_process_triple(), binding.get_host_cpu_name()
    machine = llvm.Machine(*host, binding.get_host_cpu_features().flatten())
    module = llvm.joined([text], machine)
    with binding.create_mcjit_compiler(module, llvm.target_machine(machine, "none")) as engine:
        engine.finalize_object()
        numbers = [*(n for array in bindings for n in (array.ctypes.data, array.nbytes)), *words]
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * len(numbers))
        function = signature(engine.get_function_address("kernel"))

        def thread(index):
            own.index = index
            function(*numbers)

        with ThreadPoolExecutor(count) as pool:
            list(pool.map(thread, range(count)))
    if errors:
        raise next(
            (e for e in errors if not isinstance(e, threading.BrokenBarrierError)), errors[0]
        )
