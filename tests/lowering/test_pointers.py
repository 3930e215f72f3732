"""The pointers that lavapipe lacks, and the mistakes that a checked target finds in any."""

import json

import numpy as np
import pytest
from lowering.assembly import COUNT, assembly

from halbuild import runtime
from halbuild.errors import KernelError
from halbuild.package.archive import Package

UNTYPED = """\
OpCapability UntypedPointersKHR
OpCapability WorkgroupMemoryExplicitLayoutKHR
OpExtension "SPV_KHR_untyped_pointers"
OpExtension "SPV_KHR_workgroup_memory_explicit_layout"
OpDecorate %raw DescriptorSet 0
OpDecorate %raw Binding 0
OpDecorate %Any ArrayStride 8
OpDecorate %Longs ArrayStride 8
OpDecorate %Row ArrayStride 4
OpDecorate %RowBlock Block
OpMemberDecorate %RowBlock 0 Offset 0
%Any = OpTypeUntypedPointerKHR StorageBuffer
%AnyShared = OpTypeUntypedPointerKHR Workgroup
%Longs = OpTypeRuntimeArray %ulong
%Row = OpTypeArray %uint %u80
%RowBlock = OpTypeStruct %Row
%raw = OpUntypedVariableKHR %Any StorageBuffer %Buffer
%row = OpUntypedVariableKHR %AnyShared Workgroup %RowBlock
---
"""
SHARED = """\
%Tile = OpTypeArray %uint %u20
%SharedTile = OpTypePointer Workgroup %Tile
%left = OpVariable %SharedTile Workgroup
%right = OpVariable %SharedTile Workgroup
%null = OpConstantNull %BufferWord
---
%is_odd = OpINotEqual %bool %local %u0
%own_left = OpAccessChain %SharedWord %left %local
%own_right = OpAccessChain %SharedWord %right %local
%cell = OpSelect %SharedWord %is_odd %own_left %own_right
%in_scratch = OpAccessChain %BufferWord %scratch %u0 %id
"""
KERNELS = {
    "untyped": UNTYPED
    + """\
%at_long = OpUntypedAccessChainKHR %Any %Longs %raw %id
%long = OpLoad %ulong %at_long
%high = OpShiftRightLogical %ulong %long %u32
%high_word = OpUConvert %uint %high
same(%high_word)
%stepped = OpUntypedPtrAccessChainKHR %Any %ulong %at_long %u3
%is_low = OpULessThan %bool %local %u7
%chosen = OpSelect %Any %is_low %stepped %at_long
%word = OpLoad %uint %chosen
same(%word)
%length = OpUntypedArrayLengthKHR %uint %Buffer %raw 0
same(%length)
%first = OpIMul %uint %local %u4
%own = OpUntypedAccessChainKHR %AnyShared %RowBlock %row %u0 %first
OpCopyMemorySized %own %at_long %u16
%count = OpBitwiseAnd %uint %input %u12
%target = OpIMul %uint %id %u4
%out = OpAccessChain %BufferWord %scratch %u0 %target
OpCopyMemorySized %out %own %count
%old = OpAtomicIAdd %uint %own %u2 %u0 %u1
same(%old)
%distance = OpPtrDiff %uint %at_long %chosen
same(%distance)
""",
    "physical": """\
OpCapability PhysicalStorageBufferAddresses
OpDecorate %Far ArrayStride 12
%Far = OpTypePointer PhysicalStorageBuffer %uint
%uvec2 = OpTypeVector %uint 2
%FarPair = OpTypePointer PhysicalStorageBuffer %uvec2
---
%low_at = OpAccessChain %BufferWord %scratch %u0 %u0
%high_at = OpAccessChain %BufferWord %scratch %u0 %u1
%low = OpLoad %uint %low_at
%high = OpLoad %uint %high_at
%halves = OpCompositeConstruct %uvec2 %low %high
%base = OpBitcast %Far %halves
%own = OpPtrAccessChain %Far %base %id
%word = OpLoad %uint %own Aligned 4
same(%word)
%is_low = OpULessThan %bool %local %u7
%chosen = OpSelect %Far %is_low %own %base
%next = OpPtrAccessChain %Far %chosen %u1
%wide = OpBitcast %FarPair %next
%second = OpAccessChain %Far %wide %u1
%other = OpLoad %uint %second Aligned 4
same(%other)
""",
    "retyped": UNTYPED
    + """\
%at_long = OpUntypedAccessChainKHR %Any %Longs %words %id
%low = OpLoad %uint %at_long
same(%low)
%in_row = OpUntypedAccessChainKHR %Any %Row %input_at %u2
%later = OpLoad %uint %in_row
same(%later)
""",
    "listed": """\
OpCapability RuntimeDescriptorArray
OpDecorate %first DescriptorSet 1
OpDecorate %first Binding 0
OpDecorate %second DescriptorSet 1
OpDecorate %second Binding 1
%List = OpTypeRuntimeArray %Buffer
%ListBlock = OpTypePointer StorageBuffer %List
%first = OpVariable %ListBlock StorageBuffer
%second = OpVariable %ListBlock StorageBuffer
---
%is_low = OpULessThan %bool %local %u7
%in_first = OpAccessChain %BufferWord %first %u2 %u0 %u0
%in_second = OpAccessChain %BufferWord %second %u1 %u0 %u0
%chosen = OpSelect %BufferWord %is_low %in_first %in_second
%own = OpPtrAccessChain %BufferWord %chosen %id
%word = OpLoad %uint %own
same(%word)
""",
    "raw": """\
OpCapability RawAccessChainsNV
OpExtension "SPV_NV_raw_access_chains"
---
%offset = OpBitwiseAnd %uint %input %u4
%at = OpRawAccessChainNV %BufferWord %words %u12 %id %offset
%word = OpLoad %uint %at Aligned 4
same(%word)
""",
    "next_variable": SHARED + "%p = OpPtrAccessChain %SharedWord %cell %u1\nOpStore %p %id",
    "before_start": SHARED
    + "%p = OpPtrAccessChain %BufferWord %input_at %u4294967295\n%x = OpLoad %uint %p",
    "beyond_buffer": SHARED
    + "%p = OpSelect %BufferWord %is_odd %in_scratch %input_at\n"
    + "%q = OpPtrAccessChain %BufferWord %p %u250\n%x = OpLoad %uint %q",
    "null": SHARED + "%p = OpSelect %BufferWord %is_odd %in_scratch %null\nOpStore %p %id",
    "race": SHARED
    + "%first = OpAccessChain %SharedWord %left %u1\n"
    + "%p = OpSelect %SharedWord %is_odd %cell %first\nOpStore %p %id",
    "unwritten": SHARED + "OpStore %own_left %id\n%x = OpLoad %uint %cell\nsame(%x)",
    "long_copy": UNTYPED + "OpCopyMemorySized %row %words %u324",
}
TARGETS = {
    "host": {"backend": "llvm-cpu", "cpu": "host"},
    "checked": {"backend": "llvm-cpu", "checked": True},
    "cuda": {"backend": "cuda", "arch": "sm_75"},
}
WORDS = np.random.default_rng(0).integers(0, 2**32, 512, np.uint32)
ID = np.arange(COUNT)
IS_LOW = ID % 20 < 7


@pytest.fixture(scope="module")
def package(build_package):
    spec = {"targets": TARGETS, "executables": {name: f"{name}.spvasm" for name in KERNELS}}
    sources = {f"{name}.spvasm": assembly(text) for name, text in KERNELS.items()}
    return build_package({"pointers.yaml": json.dumps(spec), **sources})


@pytest.fixture(params=["host", "checked", pytest.param("cuda", marks=pytest.mark.gpu)])
def module(request, package):
    device = request.getfixturevalue("cuda" if request.param == "cuda" else "local")
    return runtime.load(package, device, target=request.param)


def logged(module, name, *scratch):
    log = np.zeros((8, 2, COUNT), np.uint32)
    module.dispatch(name, 3, [WORDS, log, *scratch])
    return log[:, 1]


def test_untyped_pointers_read_memory_as_any_type(module):
    out = np.zeros((COUNT, 4), np.uint32)
    high, word, length, old, distance, *_ = logged(module, "untyped", out)
    np.testing.assert_array_equal(high, WORDS[2 * ID + 1])
    np.testing.assert_array_equal(word, WORDS[2 * ID + 6 * IS_LOW])
    np.testing.assert_array_equal(length, len(WORDS))
    np.testing.assert_array_equal(old, WORDS[2 * ID])
    # Lavapipe divides by the size of the type here, though SPIR-V asks for the pointer's stride.
    np.testing.assert_array_equal(distance.view(np.int32), -3 * IS_LOW)
    is_copied = 4 * np.arange(4) < (WORDS[ID, None] & 12)
    np.testing.assert_array_equal(out, WORDS[2 * ID[:, None] + np.arange(4)] * is_copied)


def test_an_untyped_chain_gives_a_typed_base_another_type(module):
    low, later, *_ = logged(module, "retyped", np.zeros(4, np.uint32))
    np.testing.assert_array_equal([low, later], [WORDS[2 * ID], WORDS[ID + 2]])


def test_a_pointer_chooses_between_the_elements_of_arrays_with_no_size(module):
    rows = list(WORDS.reshape(8, 64).copy())
    word, *_ = logged(module, "listed", np.zeros(4, np.uint32), rows[:3], rows[3:])
    np.testing.assert_array_equal(word, np.where(IS_LOW, rows[2][ID], rows[4][ID]))


@pytest.mark.parametrize("short", ["first", "second"])
def test_a_checked_pointer_may_not_stray_into_the_next_element_of_a_list(package, local, short):
    module, whole = runtime.load(package, local, target="checked"), local.upload(WORDS)
    lists = {"first": [whole] * 3, "second": [whole] * 2}
    lists[short][-1] = whole[:16]
    with pytest.raises(KernelError, match=rf"of the bytes of {short}\[\], whose length is 64"):
        logged(module, "listed", np.zeros(4, np.uint32), *lists.values())


def test_physical_pointers_step_by_their_stride(module):
    far = module.device.upload(WORDS)
    word, other, *_ = logged(module, "physical", np.uint64([far.address]).view(np.uint32))
    np.testing.assert_array_equal(word, WORDS[3 * ID])
    np.testing.assert_array_equal(other, WORDS[3 * ID * IS_LOW + 4])


def test_a_raw_access_chain_counts_in_bytes(module):
    word, *_ = logged(module, "raw", np.zeros(4, np.uint32))
    np.testing.assert_array_equal(word, WORDS[3 * ID + (WORDS[ID] >> 2 & 1)])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (
            "next_variable",
            r"out of bounds.*\(19, 0, 0\).* 80 of the bytes of left, whose length is 80",
        ),
        ("before_start", "out of bounds.*index -4 of the bytes of words"),
        ("beyond_buffer", "out of bounds.*index 1024 of the bytes of scratch"),
        ("null", r"out of bounds.*invocation \(0, 0, 0\).* a null pointer"),
        ("race", "race in 'race'"),
        ("unwritten", r"uninitialised read.*invocation \(0, 0, 0\)"),
        ("long_copy", "out of bounds.*index 320 of the bytes of row"),
    ],
)
def test_a_checked_target_finds_mistakes_through_pointers(package, local, name, message):
    with pytest.raises(KernelError, match=message):
        logged(runtime.load(package, local, target="checked"), name, np.zeros(256, np.uint32))


def test_ptxas_accepts_every_kind_of_pointer(package, ptxas):
    archive = Package(package)
    (path,) = (path for path in archive.manifest.binaries() if path.endswith(".ptx"))
    assert b"untyped" in ptxas(archive.read(path), "sm_75")
