"""Facts about this machine and its user."""

import os
import sys

_BOOT_ID = "/proc/sys/kernel/random/boot_id"


def cores() -> int:
    """How many cores this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def name() -> str:
    if sys.platform == "win32":
        return os.environ.get("COMPUTERNAME", "")
    return os.uname().nodename


def architecture() -> str:
    """The CPU's architecture as Linux and LLVM spell it, such as `x86_64` or `aarch64`."""
    if sys.platform == "win32":
        found = os.environ.get("PROCESSOR_ARCHITECTURE", "").lower()
    else:
        found = os.uname().machine
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(found, found)


def boot_id() -> str:
    """A text that changes whenever the machine or its CPU may have changed."""
    try:
        with open(_BOOT_ID) as file:
            return file.read().strip()
    except OSError:
        import time

        # The minute of the last boot. A clock that is set, or a machine that sleeps, may change it
        # too, which only costs the caller a closer look.
        return f"{name()} {architecture()} {(time.time() - time.monotonic()) // 60:.0f}"


def user_cache(name: str) -> str:
    """A folder of halbuild's in the user's cache, such as `~/.cache/halbuild/<name>` on Linux."""
    if not (base := os.environ.get("XDG_CACHE_HOME")):  # platformdirs ignores a relative one.
        import platformdirs

        base = platformdirs.user_cache_dir()
    return os.path.abspath(os.path.join(base, "halbuild", name))
