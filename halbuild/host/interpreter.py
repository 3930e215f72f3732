"""Where this Python keeps its standard library and the packages that were installed into it."""

import os
import site
import sys
from functools import cache


def package_folders() -> list[str]:
    """Those that are searched, whether or not they exist yet."""
    own = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [*own, *site.getsitepackages()]


@cache
def standard_folders() -> tuple[str, ...]:
    library = os.path.dirname(os.__file__)
    native = os.path.join(library, "lib-dynload"), os.path.join(sys.base_exec_prefix, "DLLs")
    return library, *filter(os.path.isdir, native)


@cache
def search_path() -> tuple[str, ...]:
    """What `sys.path` would be, had no variable, script or working folder added to it."""
    folders = list(standard_folders())
    for folder in filter(os.path.isdir, package_folders()):
        folders.append(folder)
        for name in sorted(name for name in os.listdir(folder) if name.endswith(".pth")):
            with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
                added = (os.path.join(folder, line.rstrip()) for line in file if line.strip())
                folders += filter(os.path.isdir, added)
    return tuple(dict.fromkeys(map(os.path.normpath, folders)))
