"""The Vulkan C API, through the `vulkan` package's cffi declarations.

The package's Python wrappers are not used: each costs more than the driver call behind it, and
they let the structs that another struct points at be freed.
"""

import importlib
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from halbuild.errors import DeviceError
from halbuild.runtime.releases import Releases

Handle = Any


@cache
def _package() -> ModuleType:
    try:
        return importlib.import_module("vulkan")
    except ImportError:
        message = "the vulkan device needs the Python package `vulkan`"
        raise DeviceError(message, hint="pip install 'halbuild[vulkan]'") from None
    except OSError:
        message = "the Vulkan loader, libvulkan.so.1, is not installed"
        hint = "install it with your GPU's Vulkan driver, or with lavapipe"
        raise DeviceError(message, hint=hint) from None


class _VulkanApi:
    """`vk.CreateBuffer` is vkCreateBuffer, which raises on failure. `vk.raw_CreateBuffer` is the
    C function itself. Capitals are enums."""

    def __init__(self) -> None:
        self._referents: WeakKeyDictionary[Any, object] = WeakKeyDictionary()
        self._structure_types: dict[str, dict[str, int]] = {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        package = _package()
        if name == "ffi":
            value = package.ffi
        elif name.isupper():
            value = getattr(package.lib, f"VK_{name}")
        elif name.startswith("raw_"):
            value = getattr(package.lib, name.replace("raw_", "vk"))
        else:
            value = _checked(name, getattr(package.lib, f"vk{name}"))
        setattr(self, name, value)
        return value

    def struct(self, kind: str, /, **fields: Any) -> Any:
        """A pointer to a new Vk<kind> with its `sType` set. It keeps its fields alive."""
        if kind not in self._structure_types:
            blank = getattr(_package(), f"Vk{kind}")()
            self._structure_types[kind] = {"sType": blank.sType} if hasattr(blank, "sType") else {}
        pointer = self.ffi.new(f"Vk{kind} *", self._structure_types[kind] | fields)
        self._referents[pointer] = fields
        return pointer

    def strings(self, texts: list[str]) -> Any:
        """An array of C strings that keeps them alive."""
        strings = [self.ffi.new("char[]", text.encode()) for text in texts]
        pointers = self.ffi.new("char *[]", strings)
        self._referents[pointers] = strings
        return pointers

    def create(self, kind: str, device: Handle, /, **fields: Any) -> Handle:
        """Call vkCreate<kind> with a Vk<kind>CreateInfo."""
        handle, info = self.ffi.new(f"Vk{kind} *"), self.struct(f"{kind}CreateInfo", **fields)
        getattr(self, f"Create{kind}")(device, info, self.ffi.NULL, handle)
        return handle[0]

    def destroy(self, kind: str, device: Handle, handle: Handle) -> None:
        name = "FreeMemory" if kind == "DeviceMemory" else f"Destroy{kind}"
        getattr(self, name)(device, handle, self.ffi.NULL)

    def listed(self, function: Callable[..., None], kind: str, *arguments: Any) -> Any:
        """Call a function that first counts its results and then fills them in."""
        count = self.ffi.new("uint32_t *")
        function(*arguments, count, self.ffi.NULL)
        results = self.ffi.new(f"Vk{kind}[]", count[0])
        function(*arguments, count, results)
        return results


@cache
def releases_of(device: Handle) -> Releases:
    return Releases()


class OwnedObjects:
    """Vulkan objects that are destroyed, newest first, once this Python object is collected."""

    def __init__(self, device: Handle, nbytes: int = 0) -> None:
        self._device = device
        self._objects: list[tuple[str, Handle]] = []
        releases_of(device).when_collected(self, partial(_destroy, device, self._objects), nbytes)

    def create(self, kind: str, /, **fields: object) -> Handle:
        return self.adopt(kind, vk.create(kind, self._device, **fields))

    def adopt(self, kind: str, handle: Handle) -> Handle:
        self._objects.append((kind, handle))
        return handle


def _destroy(device: Handle, objects: list[tuple[str, Handle]]) -> None:
    for kind, handle in reversed(objects):
        vk.destroy(kind, device, handle)


def _checked(name: str, function: Any) -> Any:
    if vk.ffi.typeof(function).result is not vk.ffi.typeof("VkResult"):
        return function

    def call(*arguments: Any) -> int:
        result: int = function(*arguments)
        if result < 0:
            raise failure_of(name, result)
        return result

    return call


def failure_of(name: str, result: int) -> DeviceError:
    known = _package().exception_codes.get(result)
    return DeviceError(f"vk{name} failed with {known.__name__ if known else result}")


vk = _VulkanApi()
