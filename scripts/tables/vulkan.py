"""What Vulkan asks of a device for each part of SPIR-V, from vk.xml."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element

from scripts.tables.spirv import Entry

_GRAPHICS = re.compile(
    "Geometry|Tessellation|Mesh|Fragment|Viewport|ShaderLayer|PerView|MultiView|DrawParameters|"
    "Distance|SampleRate|SampleMask|Interpolation|Stencil|TransformFeedback|InputAttachment|"
    "InputOutput|Demote|TileImage|ClusterCulling|Enqueue|InvocationReorder|"
    "^RayTracing(KHR|NV|MotionBlur|PositionFetch)|"
    "geometry|mesh|fragment|viewport|multiview|draw_parameters|coverage|stencil|demote|tile_image|"
    "cluster_culling|invocation_reorder|vertex|shading_rate|subpass|ray_tracing(_motion_blur)?$"
)
"""The capabilities and SPIR-V extensions that no compute shader can use."""

_RULE_FEATURES = (
    "computeFullSubgroups",
    "cooperativeMatrixFlexibleDimensions",
    "cooperativeMatrixWorkgroupScope",
    "maintenance4",
    "scalarBlockLayout",
    *(f"shader{place}Float{n}Atomics" for place in ("Buffer", "Shared") for n in (16, 32, 64)),
    "shaderDeviceClock",
    "shaderImageFloat32Atomics",
    "shaderMaximalReconvergence",
    "shaderRelaxedExtendedInstruction",
    "shaderSubgroupClock",
    "shaderSubgroupExtendedTypes",
    "shaderSubgroupRotateClustered",
    "shaderSubgroupUniformControlFlow",
    "shaderUniformBufferUnsizedArray",
    "shaderZeroInitializeWorkgroupMemory",
    "subgroupBroadcastDynamicId",
    "subgroupSizeControl",
    "uniformBufferStandardLayout",
    "vulkanMemoryModelAvailabilityVisibilityChains",
    "workgroupMemoryExplicitLayoutScalarBlockLayout",
)
"""The features that no capability names, and that the prose of the specification asks for."""

_RULE_EXTENSIONS = ("VK_KHR_relaxed_block_layout", "VK_KHR_spirv_1_4")

_IMAGE_FEATURES = ("robustImageAccess", "robustImageAccess2", "samplerMirrorClampToEdge")
_IMAGE_EXTENSIONS = ("VK_KHR_sampler_mirror_clamp_to_edge",)
"""No kernel needs these. The runtime enables them, so that images behave alike on every device."""

_RENAMINGS = ("VK_KHR_robustness2",)
"""Extensions that fewer drivers and layers know than the one which they repeat."""

_NUMBERS = (
    "subgroupSize",
    "minSubgroupSize",
    "maxSubgroupSize",
    "maxComputeWorkgroupSubgroups",
    "requiredSubgroupSizeStages",
)
_RENAMED = {"supportedOperations": "subgroupSupportedOperations"}
_BYTES = {"char": 1, "uint8_t": 1, "uint64_t": 8, "VkDeviceSize": 8}
_ALL_BITS = 0xFFFFFFFF


class VulkanRegistry:
    def __init__(self, root: Element) -> None:
        self._root = root
        self._types = {each.get("name"): each for each in root.iterfind("types/type[@name]")}
        self._extensions = {
            each.attrib["name"]: each
            for each in root.iterfind("extensions/extension[@type='device']")
            if "vulkan" in each.attrib["supported"].split(",")
            and each.get("name") not in _RENAMINGS
        }
        self._enums = dict(self._enum_definitions())
        self._providers: dict[str, list[Element]] = {}
        versions = (v for v in root.iterfind("feature") if "vulkan" in v.attrib["api"].split(","))
        for provider in (*versions, *self._extensions.values()):
            for required in provider.iterfind("require/type"):
                name = self._unaliased(required.attrib["name"])
                self._providers.setdefault(name, []).append(provider)
        self._members: dict[str, Entry] = {}
        self._structs: dict[int, Entry] = {}

    def tables(self, capability_names: Mapping[str, str]) -> dict[str, object]:
        capabilities = {
            capability_names[name]: each for name, each in self._enablers("spirvcapability")
        }
        spirv_extensions = dict(self._enablers("spirvextension"))
        for name in (*_RULE_FEATURES, *_IMAGE_FEATURES):
            self._add_feature(name)
        for name in _NUMBERS:
            self._add(name, "Properties", name, _ALL_BITS)
        for member in ("denormBehaviorIndependence", "roundingModeIndependence"):
            prefix = "VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_"
            none, every = self._enum(f"{prefix}NONE"), self._enum(f"{prefix}ALL")
            self._add(f"{member}:32_BIT_ONLY", "Properties", member, none, flip=none)
            self._add(f"{member}:ALL", "Properties", member, every)

        named = [*_RULE_EXTENSIONS, *_IMAGE_EXTENSIONS]
        named += (each["extension"] for each in self._members.values())
        named += (n for each in (capabilities | spirv_extensions).values() for n in each)
        extensions: dict[str, Entry] = {}
        for name in named:
            if name in self._extensions and name not in extensions:
                extensions[name] = self._extension(name)
                named += extensions[name]["depends"]
        components = (
            name
            for name, (group, _) in self._enums.items()
            if group == "VkComponentTypeKHR" and not name.endswith("_NV")
        )
        return {
            "capabilities": capabilities,
            "spirv_extensions": spirv_extensions,
            "extensions": dict(sorted(extensions.items())),
            "members": dict(sorted(self._members.items())),
            "structs": dict(sorted(self._structs.items())),
            "component_types": {
                name.removeprefix("VK_COMPONENT_TYPE_").rpartition("_")[0]: self._enum(name)
                for name in components
            },
        }

    def _enablers(self, tag: str) -> Iterator[tuple[str, list[str]]]:
        """A version is left out, since it is always that which made an extension part of Vulkan."""
        for each in self._root.iter(tag):
            if not _GRAPHICS.search(name := each.attrib["name"]):
                names = [self._enabler(e.attrib) for e in each if "version" not in e.attrib]
                versions = {_version(e.attrib["version"]) for e in each if "version" in e.attrib}
                cores = {self._core(name) for name in names if name in self._extensions}
                assert versions <= (cores if names else {(1, 0)}), name
                yield name, list(dict.fromkeys(names))

    def _enabler(self, enable: Mapping[str, str]) -> str:
        if "extension" in enable:
            return enable["extension"]
        if "feature" in enable:
            return self._add_feature(enable["feature"], enable.get("alias"), enable["struct"])
        member, value = enable["member"], enable["value"]
        if value == "VK_TRUE":
            return self._add(member, "Properties", member, 1)
        return self._add(value, "Properties", member, self._enum(value))

    def _add_feature(self, member: str, alias: str | None = None, struct: str = "") -> str:
        """Where two extensions have features of one name, the registry gives one an alias."""
        if alias:
            return self._add(alias, "Features", member, 1, only=struct)
        return self._add(member, "Features", member, 1)

    def _add(
        self, name: str, kind: str, member: str, mask: int, flip: int = 0, only: str = ""
    ) -> str:
        enables = self._root.iterfind(f"spirvcapabilities/*/enable[@feature='{member}'][@alias]")
        aliased = {enable.get("struct") for enable in enables}
        places = [
            (struct, offset)
            for struct in self._chained(kind)
            for own, offset in self._offsets(struct)
            if own == member and (struct == only if only else struct not in aliased)
        ]
        # A device must not be given both a version's struct and the extension's that it repeats.
        places.sort(key=lambda place: "Vulkan1" not in place[0])
        assert 1 <= len(places) <= 2, (name, places)
        types = {self._add_struct(struct, kind): offset for struct, offset in places}
        extension = self._structs[[*types][-1]]["extension"]
        entry = {"extension": extension, "offsets": types, "mask": mask, "flip": flip}
        self._members[name] = entry
        return name

    def _chained(self, kind: str) -> Iterator[str]:
        head = f"VkPhysicalDevice{kind}2"
        for name, each in self._types.items():
            extends = each.get("structextends", "").split(",")
            if name in self._providers and (head in extends or name == head):
                yield name

    def _offsets(self, struct: str) -> Iterator[tuple[str, int]]:
        """The members after `pNext`, as far as their offsets are the same on every system."""
        members = self._types[struct].findall("member")[2:]
        if struct == "VkPhysicalDeviceFeatures2":
            members = self._types["VkPhysicalDeviceFeatures"].findall("member")
        offset = 0
        for member in members:
            if member.findtext("type") in ("uint64_t", "VkDeviceSize", "size_t"):
                return
            name = member.findtext("name", "")
            yield _RENAMED.get(name, name), offset
            offset += _BYTES.get(member.findtext("type", ""), 4) * self._length(member)

    def _length(self, member: Element) -> int:
        return self._enum(length) if (length := member.findtext("enum")) else 1

    def _add_struct(self, name: str, kind: str) -> int:
        members = self._types[name].findall("member")
        providers = [each.attrib for each in self._providers[name]]
        versions = [_version(each["name"]) for each in providers if "_VERSION_" in each["name"]]
        extensions = [each["name"] for each in providers if each["name"] in self._extensions]
        last, offset = [*self._offsets(name)][-1]
        # Whatever follows the last known offset is given 8 bytes a member, which covers padding.
        names = [member.findtext("name") for member in members]
        rest = len(names) - names.index(last) - 1 if last in names else 0
        number = self._enum(members[0].attrib["values"])
        self._structs[number] = {
            "name": name,
            "has_features": kind == "Features",
            "bytes": offset + 4 + (8 * rest + 8 if kind == "Properties" else 0),
            "core": min(versions, default=None),
            "extension": min(extensions, key=lambda e: ("KHR" not in e, e), default=""),
        }
        return number

    def _extension(self, name: str) -> Entry:
        mentioned = re.findall(r"\w+", self._extensions[name].get("depends", ""))
        depends = [each for each in mentioned if each in self._extensions]
        return {"core": self._core(name), "depends": depends}

    def _core(self, extension: str) -> tuple[int, int] | None:
        successor = self._extensions[extension].get("promotedto", "")
        return _version(successor) if "_VERSION_" in successor else None

    def _unaliased(self, name: str) -> str:
        return self._types[name].get("alias", name) if name in self._types else name

    def _enum(self, name: str) -> int:
        value = self._enums[name][1]
        return self._enum(value) if isinstance(value, str) else int(value)

    def _enum_definitions(self) -> Iterator[tuple[str, tuple[str, Any]]]:
        """Each enumerant, with its type, and its value or the name that it is an alias of."""
        for owner in (*self._root.iterfind("enums"), *self._root.iterfind(".//*[require]")):
            for enum in (each.attrib for each in owner.iter("enum")):
                value: Any = enum.get("alias")
                if "offset" in enum:
                    extension = int(enum.get("extnumber") or owner.attrib["number"])
                    value = 10**9 + 1000 * (extension - 1) + int(enum["offset"])
                elif "bitpos" in enum:
                    value = 1 << int(enum["bitpos"])
                elif enum.get("value", "").isdecimal():
                    value = int(enum["value"])
                if value is not None:
                    yield enum["name"], (enum.get("extends", owner.attrib["name"]), value)


def _version(name: str) -> tuple[int, int]:
    *_, major, minor = name.split("_")
    return int(major), int(minor)
