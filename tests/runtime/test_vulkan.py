"""What only the Vulkan driver does."""

import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from halbuild import runtime
from halbuild.errors import DeviceError, UsageError
from halbuild.runtime.commands import Launch
from halbuild.runtime.vulkan.api import vk

SPEC = """
debug_level: 0
targets: {vk: {backend: vulkan-spirv, env: vulkan1.3}}
executables:
  open: open.comp
  half_open: {source: open.comp, specialize: {SCALE: 3}}
  gather: gather.comp
  chase: chase.comp
"""
OPEN = """#version 450
layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint GROUP = 4;
layout(constant_id = 1) const float SCALE = 1.0;
layout(constant_id = 5) const bool NEGATE = false;
layout(binding = 0) buffer Out { float values[]; };
shared float room[GROUP * 16];
void main() {
    room[gl_LocalInvocationID.x] = SCALE * gl_LocalInvocationID.x;
    barrier();
    float mirrored = room[GROUP - 1 - gl_LocalInvocationID.x];
    values[gl_GlobalInvocationID.x] = NEGATE ? -mirrored : mirrored;
}
"""
GATHER = """#version 450
layout(binding = 0) readonly buffer Part { uint value; } parts[3];
layout(binding = 1) buffer Out { uint values[]; };
void main() { values[gl_WorkGroupID.x] = parts[gl_WorkGroupID.x].value; }
"""
CHASE = """#version 450
#extension GL_EXT_buffer_reference : require
layout(buffer_reference, buffer_reference_align = 4) buffer Cell { uint value; };
layout(push_constant) uniform Push { Cell cell; };
void main() { cell.value += 1; }
"""


@pytest.fixture(scope="module")
def vulkan_package(build_package):
    return build_package(
        {"m.yaml": SPEC, "open.comp": OPEN, "gather.comp": GATHER, "chase.comp": CHASE}
    )


@pytest.fixture(params=["lavapipe", pytest.param("vulkan_gpu", marks=pytest.mark.gpu)])
def module(vulkan_package, request):
    return runtime.load(vulkan_package, request.getfixturevalue(request.param))


def run_open(module, name="open", **options):
    values = np.zeros(8, np.float32)
    module.dispatch(name, workload=8, bindings=[values], **options)
    return values.tolist()


def test_open_constants_are_set_by_name_or_id_and_resize_the_workgroup(module):
    assert run_open(module) == [3, 2, 1, 0] * 2
    assert run_open(module, specialize={"GROUP": 2, "SCALE": 0.5}) == [0.5, 0] * 4
    assert run_open(module, specialize={0: np.uint32(8), 5: True}) == [*range(-7, 1)]
    assert run_open(module, "half_open", specialize={"GROUP": 2}) == [3, 0] * 4
    assert module.kernel("open", {"GROUP": 2}) is module.kernel("open", {"GROUP": 2})


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ({"GRUOP": 2}, UsageError, "no open specialisation constant 'GRUOP'\n.*mean 'GROUP'"),
        ({"SCALE": 2}, UsageError, "no open specialisation constant 'SCALE'"),
        ({"GROUP": -1}, UsageError, "'GROUP' of 'half_open' is of type u32 and cannot be -1"),
        ({"GROUP": 2, 0: 4}, UsageError, "'GROUP' of 'half_open' is set twice"),
        ({"GROUP": 0}, UsageError, r"a workgroup size of \(0, 1, 1\)"),
        ({"GROUP": 4096}, DeviceError, r"needs 4096 invocations in a workgroup \(the limit is"),
    ],
)
def test_invalid_specialisation_constants_are_errors(module, values, error, message):
    with pytest.raises(error, match=message):
        run_open(module, "half_open", specialize=values)


def test_specialising_on_other_devices_points_to_the_spec(package, local):
    with pytest.raises(UsageError, match="set them with `specialize:` in the spec"):
        runtime.load(package, local).dispatch("idle", 1, specialize={0: 1})


def test_an_array_of_descriptors_takes_a_list(module):
    parts, values = [np.array([n], np.uint32) for n in (5, 6, 7)], np.zeros(3, np.uint32)
    module.dispatch("gather", 3, [parts, values])
    assert values.tolist() == [5, 6, 7]
    with pytest.raises(UsageError, match="takes a list of 3 buffers"):
        module.dispatch("gather", 3, [parts[0], values])


def test_a_rerun_writes_only_the_descriptors_that_changed(module, monkeypatch):
    one, two, three = (module.device.upload(np.array([n], np.uint32)).region for n in (1, 2, 3))
    values = module.device.zeros(3, np.uint32)
    launch = Launch(module.kernel("gather"), (3, 1, 1), (0, two, 1, values.region), b"")
    recording, written, update = module.device.record([[launch]]), [], vk.UpdateDescriptorSets
    monkeypatch.setattr(vk, "UpdateDescriptorSets", lambda *a: (written.append(a[1]), update(*a)))
    for arguments, count, wanted in [
        ([one, three], 4, [1, 2, 3]),
        ([one, three], 0, [1, 2, 3]),
        ([one, one], 1, [1, 2, 1]),
        ([three, two], 2, [3, 2, 2]),
    ]:
        written.clear()
        recording.run(arguments)
        assert (sum(written), values.numpy().tolist()) == (count, wanted)


def test_a_kernel_can_read_through_a_buffer_address(module):
    cells = module.device.zeros(4, np.uint32)
    module.dispatch("chase", 1, push={"cell": cells[2:].address})
    assert cells.numpy().tolist() == [0, 0, 1, 0]


def test_buffers_on_a_discrete_gpu_are_device_local(vulkan_gpu):
    context = vulkan_gpu._context
    flags = context._memory_types[context.memory_type(~0, mapped=not context.staged)]
    assert flags & vk.MEMORY_PROPERTY_DEVICE_LOCAL_BIT


def test_vulkan_objects_are_destroyed_with_their_last_reference(
    vulkan_package, lavapipe, monkeypatch
):
    gc.collect()
    destroyed, destroy = [], vk.destroy
    monkeypatch.setattr(vk, "destroy", lambda *what: (destroyed.append(what[0]), destroy(*what)))
    with runtime.load(vulkan_package, lavapipe) as module:
        module.dispatch("open", 1, [lavapipe.empty(4)])
    assert set(destroyed) == {
        "Buffer",
        "DescriptorPool",
        "DeviceMemory",
        "Pipeline",
        "ShaderModule",
    }


def test_ctrl_c_during_a_dispatch_leaves_the_device_usable(module, monkeypatch):
    wait = vk.WaitForFences

    def interrupted(*arguments):
        wait(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vk, "WaitForFences", interrupted)
        run_open(module)
    assert run_open(module) == [3, 2, 1, 0] * 2


def test_the_validation_layers_report_a_missing_barrier(package, lavapipe, layer_log):
    kernel = runtime.load(package, lavapipe).kernel("rotate")
    a, b = (lavapipe.zeros(32, np.uint32).region for _ in range(2))
    clashing = [Launch(kernel, (1, 1, 1), pair, bytes(4)) for pair in ((a, b), (b, a))]
    lavapipe.record([clashing]).run([])
    assert "SYNC-HAZARD" in layer_log.take()


def test_a_portability_driver_is_found(vulkan_environment, tmp_path):
    original = Path(vulkan_environment["VK_ADD_DRIVER_FILES"])
    manifest = json.loads(original.read_text())
    library = original.parent / manifest["ICD"]["library_path"]
    manifest["file_format_version"] = "1.0.1"
    manifest["ICD"] |= {"is_portability_driver": True, "library_path": str(library)}
    (tmp_path / "driver.json").write_text(json.dumps(manifest))
    environment = (
        os.environ | vulkan_environment | {"VK_DRIVER_FILES": str(tmp_path / "driver.json")}
    )
    script = "from halbuild import runtime; print(runtime.open_device('vulkan').name)"
    assert b"llvmpipe" in subprocess.check_output([sys.executable, "-c", script], env=environment)
