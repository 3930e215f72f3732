"""The needs that a Vulkan variant records, as the validation layer judges them."""

from itertools import pairwise

import pytest
from devices import VULKAN, LayerLog

from halbuild import runtime
from halbuild.package.archive import Package
from halbuild.runtime.vulkan.api import vk
from halbuild.runtime.vulkan.pipeline import Pipelines
from halbuild.vulkan.registry import vulkan_tables

TYPES = "EXT_shader_explicit_arithmetic_types"
MATRICES = f"{TYPES} KHR_cooperative_matrix KHR_memory_scope_semantics"
SHUFFLE = "KHR_shader_subgroup_shuffle"
MATRIX = "coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>"
STORE_MATRIX = f"coopMatStore({MATRIX}(0), u, 0, 4, 0);"
MATRIX_NEEDS = "cooperativeMatrix shaderFloat16 vulkanMemoryModel VK_KHR_cooperative_matrix"
MEMORY_MODEL = "#pragma use_vulkan_memory_model"
FLOAT_ATOMICS = "EXT_shader_atomic_float"


def mode(number, capability, width):
    return (
        f'spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], '
        f"capabilities = [{capability}], {number}, {width});"
    )


# Name -> the version of Vulkan, GLSL's extensions, declarations, a body, and the needs.
KERNELS = {
    "plain": ("1.0", "", "", "u[i] = 1;", ""),
    "local_size_id": ("1.3", "", "layout(local_size_y_id = 0) in;", "u[i] = 1;", "maintenance4"),
    "local_size": ("1.3", "", "", "u[i] = 1;", ""),
    "spirv_1_4": ("1.1, spirv: '1.4'", "", "", "", "VK_KHR_spirv_1_4 VK_KHR_shader_float_controls"),
    "scalar": (
        "1.1", "EXT_scalar_block_layout", "layout(binding = 1, scalar) buffer B { vec3 v[]; };",
        "v[i] = vec3(1);", "scalarBlockLayout VK_EXT_scalar_block_layout",
    ),
    "scalar_in_core": (
        "1.2", "EXT_scalar_block_layout", "layout(binding = 1, scalar) buffer B { vec3 v[]; };",
        "v[i] = vec3(1);", "scalarBlockLayout",
    ),
    "scalar_in_name_only": (
        "1.2", "EXT_scalar_block_layout", "layout(binding = 1, scalar) buffer B { vec4 v[]; };",
        "v[i] = vec4(1);", "",
    ),
    "relaxed": (
        "1.0", "EXT_scalar_block_layout",
        "layout(binding = 1, scalar) buffer B { float a; vec3 v; };", "v = vec3(a);",
        "VK_KHR_relaxed_block_layout",
    ),
    "std430_uniform": (
        "1.2", "EXT_scalar_block_layout", "layout(binding = 1, std430) uniform B { uint a[4]; };",
        "u[i] = a[i];", "uniformBufferStandardLayout",
    ),
    "scalar_shared": (
        "1.2", "EXT_scalar_block_layout EXT_shared_memory_block",
        "layout(scalar) shared S { uvec3 s[8]; };", "s[i] = uvec3(i); barrier(); u[i] = s[7].y;",
        "workgroupMemoryExplicitLayout workgroupMemoryExplicitLayoutScalarBlockLayout "
        "VK_KHR_workgroup_memory_explicit_layout",
    ),
    "zeroed_shared": (
        "1.2", "EXT_null_initializer", "shared uint s = {};", "u[i] = atomicAdd(s, 1u);",
        "shaderZeroInitializeWorkgroupMemory VK_KHR_zero_initialize_workgroup_memory",
    ),
    "bytes": (
        "1.1", "EXT_shader_8bit_storage", "layout(binding = 1) buffer B { uint8_t b[]; };",
        "u[i] = uint(b[i]);", "storageBuffer8BitAccess VK_KHR_8bit_storage",
    ),
    "halves": (
        "1.2", TYPES, "layout(push_constant) uniform P { float16_t h; };", "u[i] = uint(h * h);",
        "shaderFloat16 storagePushConstant16",
    ),
    "shared_atomic_64": (
        "1.2", f"{TYPES} EXT_shader_atomic_int64", "shared uint64_t s;",
        "u[i] = uint(atomicAdd(s, 1ul));", "shaderInt64 shaderSharedInt64Atomics",
    ),
    "shared_float_add": (
        "1.2", FLOAT_ATOMICS, "shared float s;", "u[i] = uint(atomicAdd(s, 1.0));",
        "shaderSharedFloat32AtomicAdd VK_EXT_shader_atomic_float",
    ),
    "float_exchange": (
        "1.2", FLOAT_ATOMICS, "layout(binding = 1) buffer B { float f; };",
        "atomicExchange(f, 1.0);", "shaderBufferFloat32Atomics VK_EXT_shader_atomic_float",
    ),
    "float_min": (
        "1.2", f"{FLOAT_ATOMICS}2", "layout(binding = 1) buffer B { float f; };",
        "atomicMin(f, 1.0);",
        "shaderBufferFloat32AtomicMinMax VK_EXT_shader_atomic_float VK_EXT_shader_atomic_float2",
    ),
    "shuffle_64": (
        "1.2", f"{TYPES} {SHUFFLE} EXT_shader_subgroup_extended_types_int64", "",
        "u[i] = uint(subgroupShuffle(uint64_t(i) << 33, 1) >> 33);",
        "shaderInt64 shaderSubgroupExtendedTypes",
    ),
    "shuffle_double": (
        "1.2", SHUFFLE, "", "u[i] = uint(subgroupShuffle(double(i), 1));", "shaderFloat64"
    ),
    "dynamic_broadcast": (
        "1.2", "KHR_shader_subgroup_ballot", "", "u[i] = subgroupBroadcast(i, u[9]);",
        "subgroupBroadcastDynamicId",
    ),
    "clustered_rotate": (
        "1.4", "KHR_shader_subgroup_rotate", "", "u[i] = subgroupClusteredRotate(i, 1, 4);",
        "shaderSubgroupRotate shaderSubgroupRotateClustered",
    ),
    "quad_control": (
        "1.2", "KHR_shader_subgroup_vote EXT_shader_quad_control", "",
        "u[i] = uint(subgroupQuadAny(i > 2));",
        "shaderQuadControl VK_KHR_shader_quad_control VK_KHR_shader_maximal_reconvergence",
    ),
    "reconvergence": (
        "1.2", "EXT_maximal_reconvergence", "#define ATTRIBUTE [[maximally_reconverges]]", "",
        "shaderMaximalReconvergence VK_KHR_shader_maximal_reconvergence",
    ),
    "device_clock": (
        "1.2", "EXT_shader_realtime_clock", "", "u[i] = clockRealtime2x32EXT().x;",
        "shaderDeviceClock VK_KHR_shader_clock",
    ),
    "subgroup_clock": (
        "1.2", "ARB_shader_clock", "", "u[i] = clock2x32ARB().x;",
        "shaderSubgroupClock VK_KHR_shader_clock",
    ),
    "printf": (
        "1.2", "EXT_debug_printf", "", 'debugPrintfEXT("%u", i);', "VK_KHR_shader_non_semantic_info"
    ),
    "indexed_buffers": (
        "1.1", "", "layout(binding = 1) buffer B { uint a; } b[2];", "u[i] = b[u[9]].a;",
        "shaderStorageBufferArrayDynamicIndexing",
    ),
    "addresses": (
        "1.1", "EXT_buffer_reference",
        "layout(buffer_reference) buffer R { uint a; }; layout(push_constant) uniform P { R r; };",
        "r.a = i;", "bufferDeviceAddress VK_KHR_buffer_device_address",
    ),
    "rounding": (
        "1.1", "EXT_spirv_intrinsics", mode(4462, 4467, 32), "u[i] = uint(0.1 * i);",
        "VK_KHR_shader_float_controls",
    ),
    "matrix": (
        "1.2", MATRICES, MEMORY_MODEL, STORE_MATRIX,
        f"{MATRIX_NEEDS} computeFullSubgroups VK_EXT_subgroup_size_control",
    ),
    "matrix_1_6": ("1.3", MATRICES, MEMORY_MODEL, STORE_MATRIX, MATRIX_NEEDS),
}  # fmt: skip

# These need what lavapipe lacks, or bind images, so only their records are checked.
RECORDED_ONLY = {
    "uniform_flow": (
        "1.2", "EXT_subgroup_uniform_control_flow",
        "#define ATTRIBUTE [[subgroup_uniform_control_flow]]", "",
        "shaderSubgroupUniformControlFlow VK_KHR_shader_subgroup_uniform_control_flow",
    ),
    "mixed_denormals": (
        "1.2", "EXT_spirv_intrinsics", mode(4459, 4464, 32) + mode(4460, 4465, 16), "", ""
    ),
    "formatless_image": (
        "1.2", "", "layout(binding = 1) writeonly uniform image2D pictures[2];",
        "imageStore(pictures[u[0]], ivec2(i), vec4(1));",
        "shaderStorageImageArrayDynamicIndexing shaderStorageImageWriteWithoutFormat",
    ),
    "partition": (
        "1.2", "NV_shader_subgroup_partitioned", "", "u[i] = subgroupPartitionNV(i / 2).x;",
        "VK_NV_shader_subgroup_partitioned",
    ),
    "cube_face": (
        "1.2", "AMD_gcn_shader", "", "u[i] = uint(cubeFaceIndexAMD(vec3(i)));", "VK_AMD_gcn_shader"
    ),
    "unknown_extension": (
        "1.2", "EXT_spirv_intrinsics",
        'spirv_instruction(extensions = ["SPV_made_up"], id = 200) uint flip(uint a);',
        "u[i] = flip(i);", "",
    ),
}  # fmt: skip
EVERY = KERNELS | RECORDED_ONLY

UNSEEN = {
    "shaderMaximalReconvergence",
    "shaderStorageBufferArrayDynamicIndexing",
    "subgroupBroadcastDynamicId",
    "VK_KHR_shader_non_semantic_info",
}
"""The specification asks for these, and the layer does not check them."""


def source(extensions, declarations, body):
    required = "".join(f"#extension GL_{name} : require\n" for name in extensions.split())
    return f"""#version 460
{required}{declarations}
#ifndef ATTRIBUTE
#define ATTRIBUTE
#endif
layout(local_size_x = 8) in;
layout(binding = 0) buffer U {{ uint u[]; }};
void main() ATTRIBUTE {{ uint i = gl_LocalInvocationID.x; {body} }}
"""


@pytest.fixture(scope="module")
def package(build_package):
    spec = "targets:\n"
    spec += "".join(
        f"  {n}: {{backend: vulkan-spirv, env: vulkan{k[0]}}}\n" for n, k in EVERY.items()
    )
    spec += "executables:\n"
    spec += "".join(f"  {name}: {{source: {name}.comp, targets: {name}}}\n" for name in EVERY)
    sources = {f"{name}.comp": source(*kernel[1:4]) for name, kernel in EVERY.items()}
    with Package(build_package({"m.yaml": spec, **sources})) as package:
        yield package


def variant_of(package, name):
    (executable,) = (each for each in package.manifest.executables if each.name == name)
    return executable.variants[0]


class Judge:
    """Makes pipelines on lavapipe, for applications that ask for no more than they are told."""

    def __init__(self, folder, driver):
        self._folder, self._driver, self._physical = folder, driver, {}

    def _physical_device(self, version):
        if version not in self._physical:
            path = self._folder / f"{version[1]}.log"
            application = vk.struct("ApplicationInfo", apiVersion=1 << 22 | version[1] << 12)
            info = vk.struct("InstanceCreateInfo", pApplicationInfo=application)
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("VK_DRIVER_FILES", self._driver)
                patch.setenv("VK_LAYER_PATH", str(VULKAN.files()[1].parent))
                patch.setenv("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
                patch.setenv("VK_KHRONOS_VALIDATION_LOG_FILENAME", str(path))
                patch.setenv("VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT", "false")
                patch.setenv("VK_KHRONOS_VALIDATION_CHECK_SHADERS_CACHING", "false")
                vk.CreateInstance(info, vk.ffi.NULL, instance := vk.ffi.new("VkInstance *"))
                found = vk.listed(vk.EnumeratePhysicalDevices, "PhysicalDevice", instance[0])
            self._physical[version] = found[0], LayerLog(path)
        return self._physical[version]

    def objections(self, package, variant, without=""):
        version = 1, int(variant.architecture[-1])
        physical, log = self._physical_device(version)
        extensions = [name for name in variant.device_extensions if name != without]
        features = [name for name in variant.device_features if name != without]
        structs = feature_chain(features, version)
        queue = vk.struct(
            "DeviceQueueCreateInfo", queueCount=1, pQueuePriorities=vk.ffi.new("float *", 1)
        )
        device = vk.create(
            "Device",
            physical,
            pNext=structs[0] if structs else vk.ffi.NULL,
            queueCreateInfoCount=1,
            pQueueCreateInfos=queue,
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=vk.strings(extensions),
        )
        (export,) = variant.exports
        full = "computeFullSubgroups" in variant.device_features
        pipelines = Pipelines(device)
        layout = pipelines.create(
            package.read(export.binary), export, 0, full_subgroups=full
        ).layout
        vk.destroy("PipelineLayout", device, layout.handle)
        for each in layout.sets:
            vk.destroy("DescriptorSetLayout", device, each)
        vk.DestroyDevice(device, vk.ffi.NULL)
        return log.take()


def feature_chain(names, version):
    tables, structs = vulkan_tables(), {}
    for name in names:
        places = tables.members[name].offsets.items()
        type, offset = next(p for p in places if p[0] > 99 or tables.structs[p[0]].core <= version)
        structs.setdefault(type, vk.ffi.new("uint32_t[64]", [type]))[4 + offset // 4] = 1
    chain = list(structs.values())
    for struct, following in pairwise(chain):
        vk.ffi.cast("void **", struct)[1] = following
    return chain


@pytest.fixture(scope="module")
def judge(layer_log, vulkan_environment, tmp_path_factory):
    return Judge(tmp_path_factory.mktemp("judge"), vulkan_environment["VK_ADD_DRIVER_FILES"])


@pytest.mark.parametrize("name", EVERY)
def test_a_variant_records_its_features_and_extensions(package, name):
    variant = variant_of(package, name)
    assert {*variant.device_features, *variant.device_extensions} == set(EVERY[name][4].split())


@pytest.mark.parametrize("name", KERNELS)
def test_a_device_with_exactly_the_recorded_needs_satisfies_the_layer(package, judge, name):
    variant = variant_of(package, name)
    assert judge.objections(package, variant) == ""
    # The layer does not miss an extension whose features it is given.
    needs = set(variant.device_features or variant.device_extensions) - UNSEEN
    assert [need for need in sorted(needs) if not judge.objections(package, variant, need)] == []


@pytest.mark.parametrize(
    ("name", "properties"),
    [
        ("plain", ""),
        ("rounding", "shaderRoundingModeRTEFloat32"),
        ("shuffle_double", "VK_SUBGROUP_FEATURE_BASIC_BIT VK_SUBGROUP_FEATURE_SHUFFLE_BIT"),
        ("unknown_extension", "SPV_made_up"),
        (
            "mixed_denormals",
            "denormBehaviorIndependence:32_BIT_ONLY shaderDenormFlushToZeroFloat16 "
            "shaderDenormPreserveFloat32",
        ),
    ],
)
def test_a_variant_records_the_properties_that_it_relies_on(package, name, properties):
    assert list(variant_of(package, name).device_properties) == properties.split()


def test_the_runtime_enables_all_that_lavapipe_can_run(package, lavapipe):
    module = runtime.load(package.path, lavapipe)
    assert module.exports == sorted(KERNELS)
    for name in module.exports:
        module.kernel(name)
