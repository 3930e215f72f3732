"""Each mistake gets a message that names it. None of these reach a driver."""

import re
import struct

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import DeviceError, PackageError, UsageError
from halbuild.model.layout import Layout, PushConstant
from halbuild.package.manifest import Export
from halbuild.runtime.push import pack_push_constants


@pytest.fixture
def module(package, lavapipe):
    return runtime.load(package, lavapipe)


def floats(n=8):
    return np.zeros(n, np.float32)


def frozen():
    return np.frombuffer(bytes(32), np.float32)


def says(kind, *parts):
    return pytest.raises(kind, match="(?s)" + ".*".join(map(re.escape, parts)))


SHARED = floats(12)

MISTAKES = [
    ({"name": "saxby"}, "has no export 'saxby'", "did you mean 'saxpy'?"),
    ({"bindings": [floats()]}, "takes 2 bindings, not 1", "binding 0 ('X'), binding 1 ('Y')"),
    ({"bindings": [floats()] * 3}, "takes 2 bindings, not 3"),
    ({"bindings": [np.ones(8), floats()]}, "('X') of 'saxpy' holds float64", "kernel reads f32"),
    ({"bindings": floats(2)}, "`bindings` must be a list or a tuple, not ndarray"),
    ({"bindings": [[1.0], floats()]}, "binding 0 ('X') of 'saxpy' must be a NumPy array", "list"),
    ({"bindings": [floats(), frozen()]}, "binding 1 ('Y') of 'saxpy'", "array is read-only"),
    ({"bindings": [floats(), floats(16)[::2]]}, "binding 1 ('Y')", "not C-contiguous"),
    ({"bindings": [floats(), floats().reshape(2, 4).T]}, "binding 1 ('Y')", "not C-contiguous"),
    ({"bindings": [np.array([None]), floats()]}, "holds Python objects"),
    ({"bindings": [floats().astype(">f4"), floats()]}, "wrong byte order"),
    ({"bindings": [SHARED[:8], SHARED[4:]]}, "binding 1 ('Y')", "overlaps part of another"),
    ({"bindings": [np.empty(2**27 + 1, "u1"), floats()]}, "has 134217729 bytes", "at most"),
    ({"push": None}, "needs a value for 'n', 'a'", "n: u32, a: f32"),
    ({"push": {"n": 8}}, "needs a value for 'a'"),
    ({"push": {"n": 8, "A": 1}}, "no push constant 'A'", "did you mean 'a'?"),
    ({"push": {"n": 8, "a": 1, "zeta": 1}}, "no push constant 'zeta'", "n: u32, a: f32"),
    ({"push": {"n": -1, "a": 1}}, "'n' of 'saxpy' is of type u32 and cannot be -1"),
    ({"push": {"n": 2**32, "a": 1}}, "cannot be 4294967296"),
    ({"push": {"n": 1.5, "a": 1}}, "cannot be 1.5"),
    ({"push": {"n": 8, "a": "2"}}, "'a' of 'saxpy' is of type f32 and cannot be '2'"),
    ({"push": {"n": 8, "a": 1e39}}, "cannot be 1e+39"),
    ({"push": {"n": 8, "a": [1, 2]}}, "cannot be [1, 2]"),
    ({"push": bytes(4)}, "takes 8 bytes of push constants, not 4"),
    ({"push": [8, 1.0]}, "`push` must be a mapping", "not list"),
    ({"workgroups": None}, "either `workgroups` or `workload`"),
    ({"workload": 8}, "either `workgroups` or `workload`"),
    ({"workgroups": (1, 1, 1, 1)}, "one to three whole numbers"),
    ({"workgroups": ()}, "one to three whole numbers"),
    ({"workgroups": -1}, "one to three whole numbers, not -1"),
    ({"workgroups": 16 / 2}, "one to three whole numbers, not 8.0"),
    ({"workgroups": (1, 70_000)}, "(1, 70000, 1) workgroups", "at most (65535, 65535, 65535)"),
]


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake[1])
def test_invalid_dispatch_arguments_are_clear_errors(module, mistake):
    wrong, *parts = mistake
    right = {"name": "saxpy", "workgroups": 1, "bindings": [floats(), floats()]}
    with says(UsageError, *parts):
        module.dispatch(**right | {"push": {"n": 8, "a": 1}} | wrong)


def test_invalid_buffer_operations_are_clear_errors(module, local):
    buffer = module.device.zeros(8)
    with says(UsageError, "binding 0 ('Visits')", "buffer of another device, local"):
        module.dispatch("census", 1, [local.zeros(8)])
    with says(UsageError, "starts 4 bytes into its buffer", "needs a multiple of 16"):
        module.dispatch("census", 1, [buffer[1:]])
    with says(UsageError, "cannot write float64[8] to <buffer float32[8] on vulkan>"):
        buffer.write(np.zeros(8))
    with says(UsageError, "only be sliced along its first axis"):
        buffer[::2]
    with says(UsageError, "cannot have the shape (-1,)"):
        module.device.empty(-1)
    with says(UsageError, "cannot hold Python objects"):
        module.device.upload([None])
    with says(DeviceError, "cannot allocate"):
        local.empty(2**60, np.uint8)


def test_using_a_closed_module_is_an_error(module):
    module.close()
    with says(UsageError, "the module 'kernels' is closed"):
        module.dispatch("idle", 1)


def test_unknown_devices_and_targets_are_errors(package, lavapipe):
    with says(UsageError, "unknown device 'vulcan'", "did you mean 'vulkan'?"):
        runtime.load(package, "vulcan")
    with says(DeviceError, "there is no device 'vulkan:9'", "(llvmpipe"):
        runtime.load(package, "vulkan:9")
    with says(UsageError, "has no target 'vkk'", "did you mean 'vk'?"):
        runtime.load(package, target="vkk")
    with says(DeviceError, "the target 'vk' has no code for local", "it has code for vulkan"):
        runtime.load(package, "local", target="vk")


def test_a_missing_or_truncated_package_is_an_error(package, tmp_path):
    path = tmp_path / "cut.halpkg"
    with says(PackageError, "cut.halpkg", "No such file"):
        runtime.load(path)
    path.write_bytes(package.read_bytes()[:-100])
    with says(PackageError, "cut.halpkg", "damaged"):
        runtime.load(path)


def test_a_damaged_binary_never_reaches_the_driver(package, lavapipe, tmp_path):
    magic = struct.pack("<I", 0x07230203)
    path = tmp_path / "flipped.halpkg"
    path.write_bytes(package.read_bytes().replace(magic + b"\0", magic + b"\1"))
    with says(PackageError, "flipped.halpkg", "damaged", "CRC"):
        runtime.load(path, lavapipe).dispatch("idle", 1)


def test_a_binary_of_the_wrong_kind_is_an_error(package, device, rewrite):
    module = runtime.load(rewrite(package, replace=lambda name, data: b"no code at all!\n"), device)
    with pytest.raises((PackageError, DeviceError), match=r"binaries/kernels_\S+ "):
        module.dispatch("idle", 1)


def test_a_package_in_a_newer_format_is_an_error(package, rewrite):
    newer = rewrite(package, lambda manifest: manifest.update(format_version=99, executables={}))
    with says(PackageError, "format version 99", "upgrade halbuild"):
        runtime.load(newer)


def pack(dtype, value, **array):
    layout = Layout(2, (), (PushConstant("v", dtype, 0, **array),))
    return pack_push_constants(Export("k", 0, "main", "", (1, 1, 1), layout), {"v": value})


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        ("i8", -2, "fe00"),
        ("u16", 258, "0201"),
        ("f16", 1.5, "003e"),
        ("bool", np.True_, "0100"),
        ("bf16", 1.00390625, "803f"),  # a tie, which goes down to the even neighbour
        ("bf16", 1.01171875, "823f"),  # a tie, which goes up
        ("bf16", 1.00390625 + 2**-40, "813f"),  # a tie only once it is an f32
        ("bf16", float("nan"), "c07f"),
    ],
)
def test_narrow_push_constants_are_packed(dtype, value, expected):
    assert pack(dtype, value) == bytes.fromhex(expected).ljust(8, b"\0")


@pytest.mark.parametrize(
    ("dtype", "value"), [("bool", 2), ("i8", 128), ("f16", 1e5), ("bf16", 3.4e38), ("bf16", "1")]
)
def test_narrow_push_constants_out_of_range_are_errors(dtype, value):
    with says(UsageError, f"is of type {dtype} and cannot be"):
        pack(dtype, value)


@pytest.mark.parametrize("value", [1, [1], [1, 2, 3], [1, 2.5], [[1], [2]]])
def test_a_push_array_of_the_wrong_shape_or_type_is_an_error(value):
    with says(UsageError, "is of type u32[2] and cannot be"):
        pack("u32", value, shape=(2,), strides=(4,))
