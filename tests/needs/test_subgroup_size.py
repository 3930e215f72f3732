"""Subgroup sizes and cooperative matrices, from the spec to the pipeline."""

import numpy as np
import pytest
from project import kernel

from halbuild import runtime
from halbuild.errors import DeviceError
from halbuild.runtime.choice import Chooser, variants_of
from halbuild.runtime.subgroups import SubgroupRange
from halbuild.runtime.vulkan.api import vk

COUNT = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Out { uint lanes; };
void main() { uint n = subgroupAdd(1u); if (gl_LocalInvocationIndex == 0) lanes = n; }
"""
PRODUCT = """#version 450
#pragma use_vulkan_memory_model
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint N = 8;
layout(binding = 0) buffer Out { float c[]; };
#define MATRIX(T, use) coopmat<T, gl_ScopeSubgroup, N, N, gl_MatrixUse##use>
layout(constant_id = 2) const bool MULTIPLY = true;
void main() {
  if (!MULTIPLY) { c[0] = 5; return; }
  coopMatStore(coopMatMulAdd(MATRIX(T, A)(2), MATRIX(T, B)(3), MATRIX(float, Accumulator)(1)),
               c, 0, N, gl_CooperativeMatrixLayoutRowMajor);
}
"""
SPEC = """
targets:
  new: {backend: vulkan-spirv, env: vulkan1.3}
  old: {backend: vulkan-spirv, env: vulkan1.2}
  either: {backend: vulkan-spirv, env: vulkan1.3, condition: {subgroup_size: [8, 32]}}
defaults: {source: product.comp, defines: {T: float16_t}, targets: [old]}
executables:
  "count_{n}": {source: count.comp, subgroup_size: "{n}", matrix: {n: [8, 32]}, targets: [new, old]}
  count: {source: count.comp, targets: [new, either]}
  product: {workgroup_size: [8], specialize: {N: 8}}
  product_16: {workgroup_size: [32], specialize: {N: 16}}
  ragged: {workgroup_size: [12], specialize: {N: 8}}
  single: {workgroup_size: [8], specialize: {N: 8}, defines: {T: float}}
  open: {}
  unused: {workgroup_size: [3], specialize: {N: 8, MULTIPLY: false}}
"""


@pytest.fixture(scope="module")
def package(build_package):
    return build_package({"m.yaml": SPEC, "count.comp": COUNT, "product.comp": PRODUCT})


@pytest.fixture
def stages(lavapipe, monkeypatch):
    """The required size and the flags of each pipeline that is made."""
    made, create = [], vk.CreateComputePipelines

    def spy(device, cache, count, info, *rest):
        size = vk.ffi.cast("uint32_t *", info.stage.pNext)
        made.append((size[4] if size else None, info.stage.flags))
        create(device, cache, count, info, *rest)

    monkeypatch.setattr(vk, "CreateComputePipelines", spy)
    return made


def lanes(module, name):
    module.dispatch(name, 1, [count := np.zeros(1, np.uint32)])
    return count.item()


def test_the_size_of_an_executable_or_a_condition_is_required_of_the_pipeline(
    package, lavapipe, stages
):
    assert lanes(runtime.load(package, lavapipe), "count_8") == 8
    assert lanes(runtime.load(package, lavapipe, target="either"), "count") == 8
    assert lanes(runtime.load(package, lavapipe), "count") == 8
    assert stages == [(8, 0), (8, 0), (None, 0)]


def test_a_size_that_may_vary_needs_size_control(package, lavapipe):
    def features(target, name):
        return runtime.load(package, lavapipe, target=target).variant(name).device_features

    assert features("new", "count_8") == ("subgroupSizeControl",)
    assert features("either", "count") == ("subgroupSizeControl",)
    assert (features("new", "count"), features("old", "count_8")) == ((), ())


def test_a_device_without_the_size_is_refused(package, lavapipe):
    with pytest.raises(DeviceError, match=r"new needs subgroups of 32 \(not 8\)"):
        runtime.load(package, lavapipe).kernel("count_32")


@pytest.mark.parametrize(
    ("sizes", "chosen"),
    [
        (SubgroupRange(8, 32, 64), {"count_8": "new", "count_32": "new"}),
        (SubgroupRange(8, 32, 2), {"count_8": "old", "count_32": "new"}),
        (SubgroupRange(8, 32, 0), {"count_8": "old"}),
        (SubgroupRange(8, 8, 0), {"count_8": "new"}),
    ],
)
def test_spirv_1_6_is_chosen_only_if_the_driver_can_be_held_to_the_size(
    package, lavapipe, monkeypatch, sizes, chosen
):
    monkeypatch.setattr(lavapipe, "subgroup_range", sizes)
    module = runtime.load(package, lavapipe)
    names = (name for name in module.exports if name.startswith("count_"))
    assert {name: module.variant(name).targets[0] for name in names} == chosen


def test_a_package_that_records_no_needs_falls_back_where_the_size_may_vary(
    package, lavapipe, monkeypatch
):
    """The first release wrote such packages."""
    monkeypatch.setattr(lavapipe, "subgroup_range", SubgroupRange(8, 32, 0))
    manifest = runtime.load(package, lavapipe).manifest
    for variant in variants_of(manifest):
        vars(variant)["device_features"] = ()
    assert Chooser(manifest, lavapipe, None).choose("count_8").variant.targets == ("old",)


def test_the_export_of_a_module_is_that_of_its_variant(package, lavapipe):
    module = runtime.load(package, lavapipe)
    assert module.export("count_8") in module.variant("count_8").exports


def test_matrices_run_in_full_subgroups(package, lavapipe, stages):
    runtime.load(package, lavapipe).dispatch("product", 1, [c := np.zeros(64, np.float32)])
    assert c.tolist() == [2 * 3 * 8 + 1] * 64
    assert stages == [(8, vk.PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT)]


@pytest.mark.parametrize(
    ("name", "specialize", "said"),
    [
        ("ragged", None, r"old needs subgroups that fill the workgroup's 12 along x \(not 8\)"),
        ("single", None, r"old needs 8x8x8 matrices \(A=FLOAT32 B=FLOAT32 C=FLOAT32 result="),
        ("open", None, "'open' needs subgroups that fill the workgroup's 1 along x"),
        ("open", {0: 8, "N": 12}, "'open' needs 12x12x12 matrices"),
    ],
)
def test_matrices_that_the_device_cannot_run_are_refused(package, lavapipe, name, specialize, said):
    with pytest.raises(DeviceError, match=said):
        runtime.load(package, lavapipe).kernel(name, specialize)


def test_a_kernel_whose_matrices_were_optimised_away_needs_no_full_subgroups(package, lavapipe):
    runtime.load(package, lavapipe).dispatch("unused", 1, [c := np.zeros(1, np.float32)])
    assert c.tolist() == [5]


def test_an_open_shape_and_workgroup_size_are_left_to_the_host(package, lavapipe):
    c = np.zeros(256, np.float32)
    runtime.load(package, lavapipe).dispatch("open", 1, [c], specialize={0: 8, "N": 16})
    assert c.tolist() == [2 * 3 * 16 + 1] * 256


def test_a_multiple_of_a_shape_needs_flexible_dimensions(package, lavapipe, monkeypatch):
    assert "product_16" in runtime.load(package, lavapipe).exports
    fixed = [each for each in lavapipe.matrix_shapes if not each.flexible]
    monkeypatch.setattr(lavapipe, "matrix_shapes", fixed)
    assert {"product", "product_16"} & {*runtime.load(package, lavapipe).exports} == {"product"}


def test_an_nvidia_gpu_runs_its_own_size_and_shapes(package, vulkan_gpu):
    module = runtime.load(package, vulkan_gpu)
    assert lanes(module, "count_32") == 32
    module.dispatch("product_16", 1, [c := np.zeros(256, np.float32)])
    assert c.tolist() == [2 * 3 * 16 + 1] * 256
    assert not {"count_8", "product", "single"} & {*module.exports}


@pytest.mark.parametrize(
    ("target", "size", "status", "said"),
    [
        (
            "llvm-cpu",
            128,
            1,
            "subgroups of 128, and the nearest size that the target 't' has is 64",
        ),
        ("cuda", 8, 1, "subgroups of 8, and the nearest size that the target 't' has is 32"),
        ("vulkan-spirv", 24, 2, "a power of two up to 128, not 24"),
        ("vulkan-spirv", 0, 2, "a power of two up to 128, not 0"),
        ("vulkan-spirv, condition: {subgroup_size: [8, 16]}", 32, 2, "allows only 8 or 16"),
    ],
)
def test_a_size_that_a_target_cannot_give_is_an_error(project, target, size, status, said):
    project.write("k.comp", kernel())
    entry = f"executables:\n  k:\n    source: k.comp\n    subgroup_size: {size}"
    project.spec(entry, f"{{t: {{backend: {target}}}}}")
    error = project.error(status=status)
    assert said in error and "halbuild.yaml:4:" in error


def test_native_code_has_no_subgroups_to_hold_to_the_size(project):
    project.write("k.comp", kernel())
    project.write("k.ll", "define void @k(ptr %d, i32 %x, i32 %y, i32 %z) { ret void }")
    entry = "{source: {llvm-cpu: k.ll, default: k.comp}, subgroup_size: 32}"
    project.spec(f"executables: {{k: {entry}}}", "{cpu: {backend: llvm-cpu}, gpu: {backend: cuda}}")
    project.build()
    sizes = [project.variant("k", name)["condition"]["subgroup_size"] for name in ("cpu", "gpu")]
    assert sizes == [[], [32]]


def test_a_cpu_gives_an_executable_its_own_size_or_else_the_targets(build_package, local):
    spec = """
    targets:
      picky: {backend: llvm-cpu, subgroup_size: 4, condition: {subgroup_size: [8, 64]}}
      wide: {backend: llvm-cpu, subgroup_size: 32}
    executables: {plain: count.comp, own: {source: count.comp, subgroup_size: 64}}
    """
    module = runtime.load(build_package({"m.yaml": spec, "count.comp": COUNT}), local)
    assert [lanes(module, name) for name in ("plain", "own")] == [32, 64]
    assert [module.export(name).subgroup_size for name in ("plain", "own")] == [32, 64]


def test_a_cpu_target_with_a_size_that_it_cannot_have_is_an_error(project):
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", "{t: {backend: llvm-cpu, subgroup_size: 128}}")
    assert "a power of two from 4 to 64, not 128" in project.error(status=2)
