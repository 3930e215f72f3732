"""Sharing memory through DLPack. NumPy stands in for every library."""

import ctypes
import gc
import subprocess
import sys
import weakref

import ml_dtypes
import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import UsageError

PUSH = {"n": 64, "a": 2.0}
FIELDS = {
    "major": (ctypes.c_uint32, 0),
    "flags": (ctypes.c_uint64, 24),
    "data": (ctypes.c_uint64, 32),
    "device_type": (ctypes.c_int32, 40),
    "code": (ctypes.c_uint8, 52),
    "bits": (ctypes.c_uint8, 53),
    "lanes": (ctypes.c_uint16, 54),
    "strides": (ctypes.c_uint64, 64),
    "byte_offset": (ctypes.c_uint64, 72),
}
"""Of DLManagedTensorVersioned, with the offsets that a C compiler gives."""


def field(capsule, name):
    get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    start = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    kind, offset = FIELDS[name]
    return kind.from_address(start + offset)


class Tensor:
    """Has nothing but DLPack. `fields` replace those of its capsules."""

    def __init__(self, array, place=(1, 0), **fields):
        self.array, self.place, self.fields = array, place, fields

    def __dlpack_device__(self):
        return self.place

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        for name, value in self.fields.items():
            field(capsule, name).value = value
        return capsule


class LegacyTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def ramp(*shape):
    return np.arange(np.prod(shape or 64), dtype=np.float32).reshape(shape or 64)


def frozen(array):
    array.flags.writeable = False
    return array


@pytest.fixture
def on_cpu(package):
    return runtime.load(package, "local")


@pytest.mark.parametrize("kind", [Tensor, LegacyTensor])
def test_a_host_tensor_is_updated_in_place(module, kind):
    y = ramp()
    module.dispatch("saxpy", 1, [kind(ramp()), kind(y)], PUSH)
    assert np.array_equal(y, 3 * ramp())


def test_a_function_takes_tensors_and_returns_the_one_that_it_was_given(programs, device):
    module, out = runtime.load(programs, device), Tensor(ramp(4, 8))
    assert module.blend(Tensor(ramp(4, 8)), Tensor(5 * ramp(4, 8)), out=out) is out
    assert np.array_equal(out.array, 2 * ramp(4, 8))


@pytest.mark.parametrize("view", [ramp(128)[::2], ramp()[::-1], ramp(8, 8).T, ramp(65)[1:]])
def test_a_host_tensor_that_is_only_read_may_have_any_strides(on_cpu, view):
    on_cpu.dispatch("saxpy", 1, [Tensor(frozen(view)), y := np.zeros(64, "f4")], PUSH)
    assert np.array_equal(y, 2 * view.ravel())


def test_a_byte_offset_and_absent_strides_are_understood(local):
    array = ramp(8)
    buffer = local.from_dlpack(Tensor(array[:4], byte_offset=16, strides=0))
    assert buffer.numpy().tolist() == [4, 5, 6, 7]


class Refusing(Tensor):
    def __dlpack__(self, **options):
        raise BufferError("it requires a gradient")


class Spent(Tensor):
    def __dlpack__(self, **options):
        return None


@pytest.mark.parametrize(
    ("tensor", "problem"),
    [
        (Tensor(frozen(ramp())), "read-only"),
        (Tensor(ramp(), flags=2), "read-only"),
        (type("Array", (LegacyTensor,), {"__module__": "jaxlib._jax"})(ramp()), "read-only"),
        (Tensor(ramp(128)[::2]), "not C-contiguous"),
        (Tensor(ramp(), (2, 7)), "is on cuda:7, whose memory .* cannot use"),
        (Tensor(ramp(), (4, 0)), "is on DLPack's device 4"),
        (Tensor(ramp(), lanes=4), "32 bits and 4 lanes"),
        (Tensor(ramp(), code=17, bits=4), "type 17"),
        (Tensor(ramp(), major=2), "version 2 of DLPack"),
        (Tensor(np.zeros(64)), "holds float64"),
        (Refusing(ramp()), "cannot be shared through DLPack: it requires a gradient"),
        (type("Negated", (Tensor,), {"is_neg": lambda _: True})(ramp()), "lazily negated"),
        (Spent(ramp()), "no unused DLPack capsule"),
    ],
)
def test_a_tensor_that_cannot_be_written_is_refused(module, tensor, problem):
    with pytest.raises(UsageError, match=rf"binding 1 \('Y'\) of 'saxpy' .*{problem}"):
        module.dispatch("saxpy", 1, [ramp(), tensor], PUSH)


def test_an_input_on_another_device_is_copied_only_if_its_library_offers_that(programs):
    class Copying(Tensor):
        def __array__(self):
            return self.array

    module = runtime.load(programs, "local")
    assert module.blend(Copying(ramp(2, 2), (2, 0)), ramp(2, 2)).tolist() == [[0, 1], [2, 3]]
    with pytest.raises(UsageError, match="'a' of blend is on cuda:0"):
        module.blend(Tensor(ramp(2, 2), (2, 0)), ramp(2, 2))


def test_an_output_that_shares_an_inputs_memory_through_dlpack_is_refused(programs, local):
    module, a = runtime.load(programs, local), local.upload(ramp(4, 4))
    for alias in (np.from_dlpack(a), local.from_dlpack(np.from_dlpack(a))):
        with pytest.raises(UsageError, match="'out' of blend shares memory with 'a'"):
            module.blend(a, ramp(4, 4), out=alias)


def test_a_buffer_over_a_tensor_shares_it_and_keeps_it_alive(on_cpu):
    array = ramp()
    buffer, alive = on_cpu.device.from_dlpack(Tensor(array)), weakref.ref(array)
    assert buffer.address == array.ctypes.data
    del array
    on_cpu.dispatch("saxpy", 1, [ramp(), buffer], PUSH)
    assert np.array_equal(alive(), 3 * ramp())
    del buffer
    assert alive() is None


def test_a_buffer_over_a_read_only_tensor_stays_so(on_cpu):
    buffer = on_cpu.device.from_dlpack(frozen(ramp(128)))[64:]
    assert not np.from_dlpack(buffer).flags.writeable
    for change in (
        lambda: buffer.write(ramp()),
        lambda: buffer.texels("r32f").write(ramp()[:, None]),
        lambda: on_cpu.dispatch("saxpy", 1, [ramp(), buffer], PUSH),
    ):
        with pytest.raises(UsageError, match="read-only"):
            change()
    with pytest.raises(BufferError):  # A legacy capsule could not say so.
        buffer.__dlpack__()


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        (ramp()[::2], "the tensor is not C-contiguous"),
        (ramp()[1:], "no multiple of 16"),
        ([1.0], "a list does not support DLPack"),
    ],
)
def test_what_a_buffer_cannot_share_is_refused(local, value, problem):
    with pytest.raises(UsageError, match=problem):
        local.from_dlpack(value)


def test_vulkan_cannot_borrow_memory(lavapipe):
    with pytest.raises(UsageError, match=r"is on the host, whose memory vulkan .* cannot use"):
        lavapipe.from_dlpack(ramp())


@pytest.mark.parametrize("name", ["local", "lavapipe"])
def test_numpy_sees_a_buffers_own_memory_after_the_launches_so_far(package, name, request):
    module = runtime.load(package, request.getfixturevalue(name))
    x, y = module.device.upload(ramp()), module.device.zeros(64)
    module.launch("saxpy", 1, [x, y], PUSH)
    view = np.from_dlpack(y[16:], copy=False)
    assert np.array_equal(view, 2 * ramp()[16:])
    view[:] = 7
    assert y.numpy()[15:17].tolist() == [30, 7]


@pytest.mark.parametrize("kind", [Tensor, LegacyTensor])
def test_a_buffers_memory_lives_as_long_as_its_consumer_or_its_unused_capsule(local, kind):
    buffer = local.upload(ramp())
    memory = weakref.ref(buffer.memory)
    view, capsule = np.from_dlpack(kind(buffer)), buffer.__dlpack__()
    del buffer
    gc.collect()
    assert np.array_equal(view, ramp())
    del view
    assert memory()
    del capsule
    assert memory() is None


def test_a_consumer_may_outlive_python_or_die_in_an_exception():
    script = """if True:
        import numpy as np
        from halbuild import runtime
        device = runtime.open_device("local")
        np.kept = np.from_dlpack(device.zeros(4))
        try:
            [device.zeros(4).__dlpack__(), np.from_dlpack(device.zeros(4)), 1 / 0]
        except ZeroDivisionError:
            print("caught")
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "caught\n", "")


def test_any_buffer_can_be_copied_to_the_host_on_request(device):
    buffer = device.upload(ramp())
    copy = np.from_dlpack(buffer, device="cpu", copy=True)
    buffer.write(2 * ramp())
    assert np.array_equal(copy, ramp())
    capsule = buffer.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=True)
    assert field(capsule, "flags").value == 2


def test_a_discrete_vulkan_devices_buffer_is_not_shared(staged_lavapipe):
    buffer = staged_lavapipe.zeros(4)
    assert buffer.__dlpack_device__() == (7, 0)
    for options in ({}, {"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 0)}):
        with pytest.raises(BufferError, match=r"cannot be shared .*`.numpy\(\)` gives a copy"):
            buffer.__dlpack__(**options)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 1, 3)])
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8"])
def test_shapes_and_types_survive_a_round_trip(local, shape, dtype):
    array = np.ones(shape, dtype)
    back = np.from_dlpack(local.from_dlpack(Tensor(local.upload(array))))
    np.testing.assert_array_equal(back, array, strict=True)


@pytest.mark.parametrize(("code", "bits"), [(4, "u2"), (10, "u1"), (12, "u1")])
def test_a_float_that_numpy_lacks_is_held_as_bits_and_keeps_its_type(on_cpu, code, bits):
    buffer = on_cpu.device.from_dlpack(Tensor(np.arange(256, dtype=bits), code=code))
    assert buffer.dtype == bits and buffer.numpy().dtype.metadata is None
    capsule = buffer[16:].__dlpack__(max_version=(1, 1))
    assert field(capsule, "code").value == code
    with pytest.warns(RuntimeWarning, match="holds b?float.*takes it as f32") as caught:
        on_cpu.dispatch("saxpy", 1, [buffer, ramp()], PUSH)
    assert caught[0].filename == __file__
    on_cpu.dispatch("saxpy", 1, [np.zeros(256, bits), ramp()], PUSH)


@pytest.mark.parametrize(
    ("name", "code"), [("bfloat16", 4), ("float8_e4m3fn", 10), ("float8_e5m2", 12)]
)
def test_a_buffer_of_one_of_jaxs_types_is_exported(local, name, code):
    buffer = local.upload(np.ones(4, getattr(ml_dtypes, name)))
    assert field(capsule := buffer.__dlpack__(max_version=(1, 1)), "code").value == code
    assert field(capsule, "data").value == buffer.address


class Bfloat16(Tensor):
    """As PyTorch's, it cannot become an array."""

    def __init__(self, bits):
        super().__init__(np.uint16(bits), code=4)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Got unsupported ScalarType BFloat16")


def test_a_bf16_tensor_can_be_uploaded(device):
    buffer = device.upload(Bfloat16([1, 2, 3]))
    buffer[1:].write(Bfloat16([4, 5]))
    assert buffer.numpy().tolist() == [1, 4, 5]
    capsule = buffer.__dlpack__(max_version=(1, 1), dl_device=(1, 0), copy=True)
    assert field(capsule, "code").value == 4


def test_a_function_names_the_type_of_a_bf16_tensor_that_it_refuses(programs):
    with pytest.raises(UsageError, match=r"must be f32\[h, w\], not bfloat16\[1, 2\]"):
        runtime.load(programs, "local").blend(Bfloat16([[1, 2]]), ramp(1, 2))


def test_a_type_that_dlpack_lacks_is_not_exported(local):
    with pytest.raises(BufferError, match="DLPack has no type"):
        np.from_dlpack(local.zeros(2, "S4"))
