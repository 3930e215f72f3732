"""The Python runtime and the C header, on Vulkan devices that are made up at random.

The runtime opens each device through a fake driver. C is then given the very structs with which
the runtime would create it, and must choose the same variants and subgroup sizes.
"""

import ctypes
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from halbuild.model.needs import MatrixShape
from halbuild.package.archive import Package
from halbuild.runtime import vulkan
from halbuild.runtime.choice import Chooser
from halbuild.runtime.vulkan.api import vk
from halbuild.runtime.vulkan.physical import PhysicalDevice
from halbuild.vulkan.registry import vulkan_tables

KERNEL = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_debug_printf : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_memory_scope_semantics : require
#if KIND > 6
#extension GL_KHR_cooperative_matrix : require
#pragma use_vulkan_memory_model
#define MATRIX(use) coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUse##use>
#endif
layout(local_size_x = 32, local_size_y = 4, local_size_z_id = 0) in;
layout(binding = 0) buffer U { uint u[]; };
#if KIND == 1
layout(binding = 1, scalar) buffer V { f16vec3 v[]; };
#elif KIND == 2
shared float sum;
#elif KIND == 4
spirv_execution_mode(capabilities = [4464], extensions = ["SPV_KHR_float_controls"], 4459, 32);
spirv_execution_mode(capabilities = [4465], 4460, 64);
#endif
void main() {
  uint i = gl_LocalInvocationIndex;
#if KIND == 1
  v[i] *= v[0];
#elif KIND == 2
  u[i] = uint(atomicAdd(sum, 1.0));
#elif KIND == 3
  u[i] = subgroupAdd(uint(int64_t(i) << u[0] >> 32));
#elif KIND == 5
  debugPrintfEXT("%u", i);
#elif KIND == 7
  coopMatStore(MATRIX(Accumulator)(0), u, 0, 8, 0);
#elif KIND == 8
  coopMatStore(coopMatMulAdd(MATRIX(A)(1), MATRIX(B)(1), MATRIX(Accumulator)(0)), u, 0, 8, 0);
#endif
}
"""
SPEC = """
embed: c
targets:
  narrow: {backend: vulkan-spirv, env: vulkan1.3, condition: {subgroup_size: [4, 16]}}
  new: {backend: vulkan-spirv, env: vulkan1.3}
  wide: {backend: vulkan-spirv, env: vulkan1.1, condition: {subgroup_size: [32, 64]}}
  old: {backend: vulkan-spirv, env: vulkan1.1}
executables:
  "k{kind}": {source: k.comp, defines: {KIND: "{kind}"}, matrix: {kind: 0..8}}
  sized: {source: k.comp, defines: {KIND: 3}, subgroup_size: 16, targets: [new, old]}
"""
CHOOSE = r"""
#include <vulkan/vulkan.h>
#include <stdio.h>
#include "m_embed.h"
void choose(const VkPhysicalDeviceProperties2 *properties, const VkDeviceCreateInfo *created,
            uint32_t version, const VkCooperativeMatrixPropertiesKHR *shapes, uint32_t count,
            char *out) {
  m_vulkan_device storage;
  const halbuild_device *device = m_describe_vulkan(&storage, properties, created, version);
  m_describe_matrices(&storage, shapes, count);
  for (const halbuild_export *e = m_exports; e->name; ++e) {
    const halbuild_variant *v = m_select(e, device);
    if (v) out += sprintf(out, "%s:%s:%u ", e->name, v->targets[0], m_subgroup_size(v, device));
  }
}
"""
SHAPES = [
    MatrixShape(m, 16, k, "FLOAT16", "FLOAT16", c, c)
    for m, k in ((16, 16), (16, 8), (8, 16))
    for c in ("FLOAT16", "FLOAT32")
]
MATRIX_PROPERTIES = 1000506001


@pytest.fixture(scope="module")
def build(built):
    return built({"m.yaml": SPEC, "k.comp": KERNEL})


class RandomDriver(PhysicalDevice):
    """It keeps Vulkan's rule that a member has one value, whichever struct it is read from."""

    def __init__(self, rng, real):
        tables = vulkan_tables()
        vars(self).update(vars(real))
        self.own_version, self.application = rng.choice([1, 2, 3, 4]), rng.choice([1, 2, 3, 4, 4])
        self.version = 1, min(self.own_version, self.application)
        share = rng.choice([0.6, 0.9, 1])
        self._listed = {name for name in tables.extensions if rng.random() < share}
        self._listed.discard("VK_NV_cooperative_matrix2")  # C does not check flexible shapes.
        self.shapes = rng.sample(SHAPES, rng.randrange(4))
        least, default, most = sorted(rng.choices([4, 8, 16, 32, 64], k=3))
        if rng.random() < 0.3:
            least = most = default
        numbers = {"subgroupSize": default, "minSubgroupSize": least, "maxSubgroupSize": most}
        numbers["maxComputeWorkgroupSubgroups"] = rng.choice([4, 16, 64])
        numbers["requiredSubgroupSizeStages"] = rng.choice([0x10, 0x20, 0x3F])
        self._words = {type: Counter() for type in tables.structs}
        for name, member in tables.members.items():
            value = numbers.get(name, member.mask * (rng.random() < share) ^ member.flip)
            for type, offset in member.offsets.items():
                self._words[type][offset // 4] |= value

    def extensions(self):
        return self._listed

    def validation_layers(self):
        return []

    def fill(self, _handle, struct):
        while struct:
            words = vk.ffi.cast("uint32_t *", struct)
            for index, value in self._words.get(words[0], {}).items():
                words[4 + index] = value
            struct = vk.ffi.cast("void **", struct)[1]

    def shape_structs(self):
        numbers = vulkan_tables().component_types
        rows = [
            [MATRIX_PROPERTIES, 0, 0, 0, s.m, s.n, s.k]
            + [numbers[name] for name in (s.a, s.b, s.c, s.result)]
            + [0, s.scope]
            for s in self.shapes
        ]
        return vk.ffi.new("uint32_t[][14]", rows)

    def function(self, name):
        def query(count, rows):
            count[0] = len(self.shapes)
            if rows:
                vk.ffi.memmove(rows, self.shape_structs(), 56 * len(self.shapes))

        return query

    def properties(self, rng):
        """As an application would ask for them: by version where it can, or else one by one."""
        by_version = rng.random() < 0.5
        chain = [vk.struct("PhysicalDeviceProperties2", properties=self._properties[0])]
        chain[0].properties.apiVersion = 1 << 22 | self.own_version << 12
        for type, struct in vulkan_tables().structs.items():
            is_core = bool(struct.core) and struct.core <= self.version
            wanted = (
                by_version
                if "Vulkan1" in struct.name
                else not (by_version and self.version > (1, 2))
            )
            if wanted and not struct.has_features and (is_core or struct.extension in self._listed):
                chain.append(vk.ffi.new("uint32_t[256]", [type]))
                vk.ffi.cast("void **", chain[-2])[1] = chain[-1]
        self.fill(None, chain[1])
        return chain


def address(pointer):
    return ctypes.c_void_p(int(vk.ffi.cast("uintptr_t", pointer)))


def test_c_and_python_choose_alike_on_random_devices(
    build, lavapipe, vulkan_include, output, tmp_path, monkeypatch
):
    (tmp_path / "choose.c").write_text(CHOOSE)
    sources = tmp_path / "choose.c", build / "c/m_embed.c"
    flags = "-shared", "-fPIC", "-isystem", vulkan_include, "-I", build / "c"
    output("cc", *flags, *sources, "-o", tmp_path / "choose.so")
    choose = ctypes.CDLL(str(tmp_path / "choose.so")).choose
    with Package(build / "m.halpkg") as package:
        manifest = package.manifest

    rng, real, seen = random.Random(14), vulkan.physical_devices()[0], set()
    monkeypatch.setattr(
        vulkan, "VulkanContext", lambda _, enabled, *rest: SimpleNamespace(device=None, on=enabled)
    )
    for _ in range(300):
        driver = RandomDriver(rng, real)
        monkeypatch.setattr(vulkan, "physical_devices", lambda driver=driver: [driver])
        monkeypatch.setattr(vk, "GetPhysicalDeviceFeatures2", driver.fill)
        monkeypatch.setattr(vk, "GetPhysicalDeviceProperties2", driver.fill)
        device = vulkan.VulkanDevice()
        chooser, in_python = Chooser(manifest, device, None), []
        for choice in map(chooser.choose, chooser.usable()):
            size = device.subgroup_range.size_for(choice.sized_export, device.subgroup_size)
            in_python.append(f"{choice.export.name}:{choice.variant.targets[0]}:{size}")

        enabled = device._context.on
        created = vk.struct(
            "DeviceCreateInfo",
            pNext=enabled.features,
            enabledExtensionCount=len(enabled.extensions),
            ppEnabledExtensionNames=vk.strings(enabled.extensions),
        )
        properties, shapes = driver.properties(rng), driver.shape_structs()
        version, in_c = 1 << 22 | driver.application << 12, ctypes.create_string_buffer(999)
        choose(
            address(properties[0]), address(created), version, address(shapes), len(shapes), in_c
        )
        assert in_c.value.decode().split() == in_python
        seen.update(in_python)

    # The devices differ enough that every variant is chosen by some.
    every = {
        f"{export.name}:{variant.targets[0]}"
        for executable in manifest.executables
        for variant in executable.variants
        for export in variant.exports
    }
    assert {each.rpartition(":")[0] for each in seen} == every
    assert {"sized:new:16", "sized:new:0", "k8:wide:32", "k8:old:8"} <= seen


def test_the_tables_offsets_are_those_of_vulkans_header(vulkan_include, output, tmp_path):
    tables, lines = vulkan_tables(), ["#include <stddef.h>", "#include <vulkan/vulkan.h>"]
    for name, member in tables.members.items():
        for type, offset in member.offsets.items():
            struct = tables.structs[type].name
            field = name.partition(":")[0].removesuffix("NV").removesuffix("EXT")
            if name.startswith("VK_SUBGROUP"):
                field = (
                    "subgroupSupportedOperations" if "Vulkan" in struct else "supportedOperations"
                )
                lines.append(f'_Static_assert({name} == {member.mask}, "");')
            elif struct == "VkPhysicalDeviceFeatures2":
                field = f"features.{field}"
            lines.append(f'_Static_assert(offsetof({struct}, {field}) == 16 + {offset}, "");')
    lines += (
        f'_Static_assert(sizeof({struct.name}) <= 16 + {struct.bytes} + 4, "");'
        for struct in tables.structs.values()
    )
    (tmp_path / "offsets.c").write_text("\n".join(lines))
    assert len(lines) > 200
    output("cc", "-fsyntax-only", "-isystem", vulkan_include, tmp_path / "offsets.c")


DESCRIBE = """
#define CHAIN(type, name, tag, next) VkPhysicalDevice##type name = { \\
  .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag, .pNext = next}
#define SHOW(kernel, ...) { \\
  const halbuild_device *d = m_describe_vulkan(&storage, &properties, __VA_ARGS__); \\
  const halbuild_export *e = m_find(kernel); \\
  const halbuild_variant *v = m_select(e, d); \\
  puts(v ? v->targets[0] : m_lacks(&e->variants[e->variant_count - 1], d)); }
CHAIN(SubgroupProperties, subgroups, SUBGROUP_PROPERTIES, NULL);
CHAIN(Properties2, properties, PROPERTIES_2, &subgroups);
CHAIN(ShaderAtomicFloatFeaturesEXT, atomics, SHADER_ATOMIC_FLOAT_FEATURES_EXT, NULL);
CHAIN(Vulkan13Features, newer, VULKAN_1_3_FEATURES, &atomics);
CHAIN(Features2, features, FEATURES_2, &newer);
VkDeviceCreateInfo created = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
m_vulkan_device storage;
(void)created, (void)features;
properties.properties.apiVersion = VK_API_VERSION_1_4;
subgroups.subgroupSize = 16;
newer.maintenance4 = VK_TRUE;
"""


@pytest.fixture
def described(build, program, vulkan_include):
    flags = ["-isystem", vulkan_include]
    return lambda body: program(
        build, DESCRIBE + body, before="#include <vulkan/vulkan.h>", flags=flags
    )


def test_describe_vulkan_takes_the_lower_of_the_two_versions(described):
    body = """
    SHOW("k0", &features) SHOW("k0", &features, VK_API_VERSION_1_2) SHOW("k0", &features, 0)
    SHOW("k5", &features, VK_API_VERSION_1_3) SHOW("k5", &features, VK_API_VERSION_1_2)
    properties.properties.apiVersion = VK_API_VERSION_1_2;
    SHOW("k0", &features, VK_API_VERSION_1_3)
    """
    printf = "VK_KHR_shader_non_semantic_info"
    assert described(body) == ["narrow", "old", "vulkan1.1", "new", printf, "old"]


def test_describe_vulkan_reads_a_chain_of_features_or_all_of_the_create_info(described):
    body = """
    atomics.shaderBufferFloat32AtomicAdd = VK_TRUE;
    SHOW("k2", &features)
    atomics.shaderSharedFloat32AtomicAdd = VK_TRUE;
    SHOW("k2", &features)
    created.pNext = &features;
    SHOW("k2", &created)
    subgroups.supportedOperations = ~0u;
    features.features.shaderInt64 = VK_TRUE;
    created.pNext = NULL;
    SHOW("k3", &created)
    created.pEnabledFeatures = &features.features;
    SHOW("k3", &created)
    """
    lacking = ["shaderSharedFloat32AtomicAdd", "narrow", "VK_EXT_shader_atomic_float", "Int64"]
    assert described(body) == [*lacking, "old"]


def test_describe_vulkan_is_still_a_function_of_the_released_type(described):
    body = """
    const halbuild_device *(*describe)(m_vulkan_device *, const VkPhysicalDeviceProperties2 *,
                                       const VkPhysicalDeviceFeatures2 *) = m_describe_vulkan;
    puts(describe(&storage, &properties, &features)->architecture);
    """
    assert described(body) == ["vulkan1.4"]


def test_a_device_that_is_written_out_lists_only_what_no_capability_implies(build, program):
    body = """
    const char *names[] = {"Shader", "Float16", "StorageBuffer16BitAccess", NULL, NULL};
    halbuild_device device = {.kind = "vulkan", .architecture = "vulkan1.1", .features = names};
    const halbuild_variant *halves = &m_find("k1")->variants[3];
    const halbuild_variant *prints = &m_find("k5")->variants[3];
    puts(m_lacks(halves, &device));
    names[3] = "scalarBlockLayout";
    assert(!m_lacks(halves, &device));
    puts(m_lacks(prints, &device));
    device.architecture = "vulkan1.3";
    assert(!m_lacks(prints, &device));
    for (const char *const *each = halves->device_extensions; *each; ++each) puts(*each);
    """
    assert program(build, body) == [
        "scalarBlockLayout",
        "VK_KHR_shader_non_semantic_info",
        "VK_EXT_scalar_block_layout",
        "VK_KHR_shader_float16_int8",
    ]
