"""Runs a kernel on the same inputs on several devices, and compares what it logs.

kernels/harness.glsl is the kernels' half.
"""

import ctypes
import json
import mmap
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from lowering.image_inputs import resource
from lowering.interpreter import Interpreter

KERNELS = Path(__file__).with_name("kernels")

WORDS, LOG, SCRATCH, NUMBERS, UNIFORMS = range(5)
LOG_LENGTH = 256
OPEN_LENGTH = 5  # of an array of buffers with no size
INTEGER, HALF, FLOAT, DOUBLE_LOW, DOUBLE_HIGH = 1, 2, 3, 4, 5

# By type, for same(), near() and roughly(). Relative, or absolute for values below 1.
TOLERANCES = np.zeros((6, 3))
TOLERANCES[HALF] = 0, 4e-3, 2e-2
TOLERANCES[FLOAT] = 0, 4e-6, 1e-3
# Vulkan asks no more precision of doubles than of floats.
TOLERANCES[DOUBLE_HIGH] = 0, 1e-6, 1e-6


@dataclass(frozen=True)
class Kernel:
    name: str
    path: str
    text: str = field(repr=False)
    defines: dict = field(default_factory=dict)
    specialize: dict = field(default_factory=dict)
    workgroups: tuple = (3, 1, 1)
    optimize: str = "performance"

    def __hash__(self):
        return hash(self.name)

    def __str__(self):
        return self.name

    @property
    def uses_subgroups(self):
        return "GL_KHR_shader_subgroup" in self.text

    @property
    def has_variable_shared_pointers(self):
        return "OpPtrAccessChain %Shared" in self.text


def project(kernels, targets):
    """The files of one spec that has all the kernels."""
    executables = {
        kernel.name: {
            "source": kernel.path,
            "defines": kernel.defines,
            "specialize": kernel.specialize,
            "optimize": kernel.optimize,
        }
        for kernel in kernels
    }
    spec = {"include_dirs": ["."], "targets": targets, "executables": executables}
    return {
        "kernels.yaml": json.dumps(spec),
        **{header.name: header for header in sorted(KERNELS.glob("*.glsl"))},
        **{kernel.path: kernel.text for kernel in kernels},
    }


def _fenced(array):
    """A copy between two pages that trap, so that an idle lane cannot read past its ends unseen."""
    assert array.nbytes % mmap.PAGESIZE == 0
    pages = np.frombuffer(mmap.mmap(-1, array.nbytes + 2 * mmap.PAGESIZE), np.uint8)
    for fence in (pages, pages[-mmap.PAGESIZE :]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence.ctypes.data), mmap.PAGESIZE, 0) == 0
    copy = pages[mmap.PAGESIZE : -mmap.PAGESIZE].view(array.dtype)
    copy[:] = array
    return copy


@cache
def inputs():
    """The contents of each binding that is not the log, by ordinal; and of the push constants."""
    random = np.random.default_rng(0)

    def bits(count):
        return random.integers(0, 2**32, count, np.uint32)

    words = bits(2**16)
    powers = 2 ** np.array([0, 7, 8, 15, 16, 31, 32])
    edges = np.concatenate([powers, powers - 1, -powers]).astype(np.uint32)
    words = np.where(random.random(len(words)) < 0.125, random.choice(edges, len(words)), words)
    words = _fenced(words)
    numbers = (random.integers(-64, 64, 2**14) / 8).astype(np.float32)
    # These bits are normal numbers as halves, floats and doubles alike.
    push = bits(32) & 0xBFFFBFFF | 0x20002000
    # The scratch buffer's length is no multiple of any stride.
    return {None: words, SCRATCH: bits(65521), NUMBERS: numbers, UNIFORMS: numbers[:1024]}, push


@dataclass(frozen=True)
class Outcome:
    tags: np.ndarray
    """By entry and invocation; 0 where nothing was logged."""
    bits: np.ndarray
    scratch: np.ndarray
    """The scratch buffer, and then each channel of each image that the kernel may write."""

    @property
    def lines(self):
        return set(np.unique(self.tags >> 8).tolist()) - {0}

    def values(self):
        """Each entry as a double. The two entries of a double count as the second."""
        kind = self.tags & 15
        doubles = self.bits.astype(np.uint64) << 32 | np.roll(self.bits, 1, axis=0)
        with np.errstate(invalid="ignore"):
            choices = [self.bits, 0, doubles.view(np.float64)]
            kinds = [kind == INTEGER, kind == DOUBLE_LOW, kind == DOUBLE_HIGH]
            return np.select(kinds, choices, self.bits.view(np.float32))


def run(module, kernel):
    export = module.export(kernel.name)
    contents, push = inputs()
    invocations = np.prod(export.workgroup_size) * np.prod(kernel.workgroups)
    log = np.zeros((LOG_LENGTH, 2, invocations), np.uint32)
    buffers = {**contents, LOG: log, SCRATCH: contents[SCRATCH].copy()}

    written = []

    def bound(binding):
        if not binding.is_buffer:
            own = [resource(module.device, binding, n) for n in range(binding.count)]
            written.extend([] if binding.read_only else own)
            return own if binding.count > 1 else own[0]
        # Every other binding, and each element of an array of them, starts at a different word.
        count = binding.count or OPEN_LENGTH
        others = [contents[None][4 * (binding.ordinal + i) :] for i in range(count)]
        return buffers.get(binding.ordinal, others if count > 1 else others[0])

    bindings = [bound(binding) for binding in export.layout.bindings]
    constants = push[: export.layout.constant_count].tobytes()
    module.dispatch(kernel.name, kernel.workgroups, bindings, constants)
    assert not log[-1].any(), "the log is full"
    texels = (image.numpy().view(f"u{image.dtype.itemsize}").ravel() for image in written)
    return Outcome(log[:, 0], log[:, 1], np.concatenate([buffers[SCRATCH], *texels]))


def interpret(code, kernel, subgroup_size):
    """What `run` should give, by the interpreter."""
    contents, _ = inputs()
    interpreter = Interpreter(code, kernel.workgroups, subgroup_size)
    log, scratch = np.zeros((LOG_LENGTH, 2, interpreter.count), np.uint32), contents[SCRATCH].copy()
    interpreter.run({WORDS: contents[None], LOG: log, SCRATCH: scratch})
    return Outcome(log[:, 0], log[:, 1], scratch)


def assert_same(kernel, got, expected):
    if messages := differences(kernel, got, expected):
        pytest.fail("\n".join(messages), pytrace=False)


def checked_lines(kernel):
    lines = enumerate(kernel.text.splitlines(), 1)
    return {number for number, line in lines if re.match(r"[^#]*\b(same|near|roughly)\(", line)}


def differences(kernel, got, expected):
    """A message for each source line that logged something else, and for the scratch buffer."""
    source = ["nothing", *kernel.text.splitlines()]

    def at(tag):
        line = tag >> 8
        return f"{kernel.path}:{line}: {source[line].strip() if line < len(source) else '?'}"

    ours, theirs = got.values(), expected.values()
    tolerance = TOLERANCES[expected.tags & 15, expected.tags >> 4 & 15]
    with np.errstate(invalid="ignore"):
        close = np.isfinite(theirs) & (abs(ours - theirs) <= tolerance * np.maximum(abs(theirs), 1))
    agree = close | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    # Once an invocation has taken another path, its later entries say nothing more.
    strayed = np.cumsum(got.tags != expected.tags, axis=0) > 0
    wrong = ~agree & ~strayed

    messages = []
    for tag in np.unique(expected.tags[wrong]):
        places = np.argwhere(wrong & (expected.tags == tag))
        first = tuple(places[0])
        messages.append(
            f"{at(tag)}\n  {len(places)} wrong; entry {first[0]} of invocation {first[1]} is "
            f"{ours[first]:.17g}, not {theirs[first]:.17g}"
        )
    if strayed.any():
        first = tuple(np.argwhere(strayed)[0])
        paths = f"{at(got.tags[first])}\n  instead of {at(expected.tags[first])}"
        messages.append(f"invocation {first[1]} reached {paths}")
    if len(changed := np.flatnonzero(got.scratch != expected.scratch)):
        word = changed[0]
        messages.append(
            f"{len(changed)} scratch words are wrong; word {word} is {got.scratch[word]:#x}, "
            f"not {expected.scratch[word]:#x}"
        )
    return messages
