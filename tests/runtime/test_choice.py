"""Which variant runs, and what is said when none can."""

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import DeviceError
from halbuild.host.cpu import Cpu
from halbuild.runtime import loading
from halbuild.runtime.local import LocalDevice

TAG = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = SIZE) in;
layout(binding = 0) buffer Out { uint tag; };
shared uint room[ROOM];
void main() {
    room[tag] = TAG;
    tag = uint(T(room[tag]) + T(tag));
}
"""
MARK = """define void @mark(ptr %dispatch, i32 %x, i32 %y, i32 %z) {
  %bindings = load ptr, ptr %dispatch
  %out = load ptr, ptr %bindings
  store i32 7, ptr %out
  ret void
}
"""
SPEC = """
defines: {SIZE: 1, ROOM: 1, T: uint}
targets:
  named:
    {backend: vulkan-spirv, defines: {TAG: 1}, condition: {device_name: ["*adreno*", "mali*"]}}
  wide: {backend: vulkan-spirv, defines: {TAG: 2}, condition: {subgroup_size: [64, 128]}}
  fancy:
    backend: vulkan-spirv
    env: vulkan1.3
    defines: {TAG: 3}
    condition: {device_name: "LLVMpipe*", subgroup_size: 8}
  plain: {backend: vulkan-spirv, defines: {TAG: 4}}
  avx512: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v4}
  avx2: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v3}
  arm64: {backend: llvm-cpu, triple: aarch64-linux-gnu, features: [dotprod]}
defaults: {source: tag.comp, targets: [vulkan-spirv]}
executables:
  small: {}
  half: {when: [{match: {target: fancy}, defines: {T: float16_t}}]}
  roomy: {when: [{match: {target: fancy}, defines: {ROOM: 16384}}]}
  huge: {defines: {SIZE: 1024, ROOM: 16384}, targets: [fancy, plain]}
  image: {source: image.comp, targets: [plain]}
  mark:
    source: mark.ll
    targets: [llvm-cpu]
    workgroup_size: [1]
    layout: {bindings: [{ordinal: 0}]}
"""
IMAGE = """#version 450
layout(binding = 3, r32f) uniform image2D picture;
void main() { imageStore(picture, ivec2(0), vec4(1)); }
"""
V3 = "pni ssse3 sse4_1 sse4_2 popcnt cx16 lahf_lm avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"
V4 = f"{V3} avx512f avx512bw avx512cd avx512dq avx512vl"


@pytest.fixture(scope="module", params=[True, False], ids=["linked", "unlinked"])
def package(build_package, request):
    files = {"tags.yaml": SPEC, "tag.comp": TAG, "mark.ll": MARK, "image.comp": IMAGE}
    return build_package(files, link=request.param)


def tag(module, name):
    out = np.zeros(1, np.uint32)
    module.dispatch(name, 1, [out])
    return out.item()


def cpu(flags, machine="x86_64"):
    return LocalDevice(cpu=Cpu(machine, "Model 1", frozenset(flags.split())))


def test_the_first_variant_whose_condition_holds_runs(package, lavapipe):
    module = runtime.load(package, lavapipe)
    assert (module.variant("small").targets, tag(module, "small")) == (("fancy",), 3)


def test_a_missing_feature_rules_out_only_the_kernels_that_use_it(package, lavapipe, monkeypatch):
    assert tag(runtime.load(package, lavapipe), "half") == 3
    monkeypatch.setattr(lavapipe, "capabilities", lavapipe.capabilities - {"Float16"})
    module = runtime.load(package, lavapipe)
    assert (tag(module, "half"), tag(module, "small")) == (4, 3)


def test_an_older_vulkan_gets_the_older_variant(package, lavapipe, monkeypatch):
    monkeypatch.setattr(lavapipe, "version", (1, 2))
    assert tag(runtime.load(package, lavapipe), "small") == 4
    with pytest.raises(DeviceError, match=r"fancy needs Vulkan 1\.3 \(this is 1\.2\)"):
        runtime.load(package, lavapipe, target="fancy")


def test_a_kernel_over_a_limit_leaves_the_rest_of_its_bucket_usable(package, lavapipe):
    module = runtime.load(package, lavapipe)
    assert (tag(module, "roomy"), tag(module, "small")) == (4, 3)
    assert module.exports == ["half", "image", "roomy", "small"]


def test_the_error_lists_what_each_variant_lacks(package, lavapipe, monkeypatch):
    monkeypatch.setattr(lavapipe, "name", "Other")
    with pytest.raises(DeviceError) as caught:
        tag(runtime.load(package, lavapipe), "huge")
    memory = "65536 bytes of shared memory (the limit is 32768)"
    assert str(caught.value).splitlines() == [
        "halbuild: error: no variant of 'huge' runs on vulkan (Other):",
        f"  fancy needs a device named 'LLVMpipe*', {memory}",
        f"  plain needs {memory}",
    ]


def test_a_device_without_images_names_the_binding_that_it_lacks(package, lavapipe, monkeypatch):
    monkeypatch.setattr(lavapipe, "images", None)
    with pytest.raises(DeviceError, match="needs a storage-image at binding 3"):
        runtime.load(package, lavapipe).dispatch("image", 1, [np.zeros(1)])


def test_the_error_says_which_targets_an_unavailable_export_was_built_for(package, lavapipe):
    with pytest.raises(DeviceError, match="'mark' was not built for vulkan, only avx512, avx2"):
        tag(runtime.load(package, lavapipe), "mark")
    with pytest.raises(
        DeviceError, match="'image' was not built for the target 'fancy', only plain"
    ):
        tag(runtime.load(package, lavapipe, target="fancy"), "image")


def test_forcing_a_target_overrides_a_name_but_not_a_subgroup_size(package, lavapipe):
    assert tag(runtime.load(package, lavapipe, target="plain"), "small") == 4
    assert tag(runtime.load(package, lavapipe, target="named"), "small") == 1
    with pytest.raises(DeviceError, match=r"wide needs subgroups of 64 or 128 \(not 8\)"):
        runtime.load(package, lavapipe, target="wide")


@pytest.mark.parametrize(
    ("flags", "machine", "target"),
    [(V4, "x86_64", "avx512"), (V3, "x86_64", "avx2"), ("asimddp", "aarch64", "arm64")],
)
def test_a_cpu_gets_the_best_library_that_it_can_run(package, flags, machine, target):
    assert runtime.load(package, cpu(flags, machine)).variant("mark").targets == (target,)


def test_the_error_lists_the_features_that_a_cpu_lacks(package):
    with pytest.raises(DeviceError) as caught:
        runtime.load(package, cpu(V3.replace("fma", "")))
    assert str(caught.value).splitlines()[1:] == [
        "  on local (Model 1):",
        "    avx512 needs avx512bw, avx512cd, avx512dq, avx512f, avx512vl, fma",
        "    avx2 needs fma",
        "    arm64 needs aarch64 (this is x86_64)",
    ]


@pytest.fixture
def machine(monkeypatch):
    """The devices that `load` will find, by name."""
    devices = {}

    def open_device(name):
        if name not in devices:
            raise DeviceError(f"no {name} here")
        return devices[name]

    monkeypatch.setattr(loading, "open_device", open_device)
    return devices


def test_load_defaults_to_the_device_that_runs_the_most_exports(package, machine, lavapipe):
    machine["local"] = cpu(V3)
    assert runtime.load(package).device.kind == "local"
    machine["vulkan"] = lavapipe
    assert runtime.load(package).device is lavapipe
    assert runtime.load(package, target="avx2").device.kind == "local"


def test_load_lists_why_each_device_was_rejected(package, machine):
    machine["local"] = cpu("")
    with pytest.raises(
        DeviceError, match=r"on vulkan: no vulkan here\n  on local .*\n    avx512 needs"
    ):
        runtime.load(package)


@pytest.mark.parametrize("order", [("llvm-cpu", "vulkan-spirv"), ("vulkan-spirv", "llvm-cpu")])
def test_devices_are_tried_in_the_order_of_the_targets(build_package, machine, lavapipe, order):
    spec = f"""
    targets: {{first: {{backend: {order[0]}}}, second: {{backend: {order[1]}}}}}
    executables:
      mark:
        source: {{llvm-cpu: mark.ll, default: tag.comp}}
        defines: {{SIZE: 1, ROOM: 1, T: uint, TAG: 5}}
        workgroup_size: [1]
        layout: {{bindings: [{{ordinal: 0}}]}}
    """
    machine.update(local=LocalDevice(), vulkan=lavapipe)
    module = runtime.load(build_package({"m.yaml": spec, "mark.ll": MARK, "tag.comp": TAG}))
    assert tag(module, "mark") == {"llvm-cpu": 7, "vulkan-spirv": 5}[order[0]]


def test_a_device_is_opened_once(lavapipe):
    assert runtime.open_device("vulkan:llvmpipe") is lavapipe
    assert runtime.open_device("local") is runtime.open_device("local")
