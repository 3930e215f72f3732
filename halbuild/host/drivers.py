"""What decides which driver a process gets, and which devices it sees."""

import os
from collections.abc import Iterator
from contextlib import suppress

_PREFIXES = (
    *("VK_", "CUDA_", "NVIDIA_", "__NV", "MESA_", "GALLIUM_", "LP_", "RADV_", "ANV_", "MVK_"),
    *("DRI_PRIME", "LD_LIBRARY_PATH", "XDG_CONFIG_", "XDG_DATA_", "HALBUILD_THREADS"),
)
_LISTS = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES")
_FOLDERS = {
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_CONFIG_DIRS": "/etc/xdg",
    "": "/etc",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_DATA_DIRS": "/usr/local/share:/usr/share",
}
"""The Vulkan loader looks in `vulkan/icd.d` under each of these."""
_REPLACED = " (deleted)"


def settings() -> list[tuple[str, str]]:
    """The environment variables that drivers and their loaders read."""
    return sorted(each for each in os.environ.items() if each[0].startswith(_PREFIXES))


def registrations() -> Iterator[str]:
    """The files and folders that change when a driver is installed. Some may not exist."""
    yield "/etc/ld.so.cache"
    places = [path for name in _LISTS for path in os.environ.get(name, "").split(os.pathsep)]
    for name, default in _FOLDERS.items():
        folders = (os.environ.get(name) or default).split(os.pathsep)
        places += (os.path.join(os.path.expanduser(each), "vulkan", "icd.d") for each in folders)
    for place in map(os.path.abspath, filter(None, places)):
        yield place
        with suppress(OSError):
            yield from (os.path.join(place, name) for name in os.listdir(place))


def loaded_libraries() -> dict[str, bool]:
    """Each shared library in this process, and whether its file has been replaced since.

    It is empty where the system does not tell."""
    try:
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            paths = {line.rstrip("\n").split(maxsplit=5)[-1] for line in maps}
    except OSError:
        return {}
    return {
        path.removesuffix(_REPLACED): path.endswith(_REPLACED)
        for path in sorted(paths)
        if (name := os.path.basename(path)).startswith("lib") and ".so" in name
    }
