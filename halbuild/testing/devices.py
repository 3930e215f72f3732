"""Which device and driver a test's result holds for."""

import sys
from dataclasses import dataclass
from functools import cache

from halbuild.errors import DeviceError, UsageError
from halbuild.host import drivers
from halbuild.model.action import Workspace
from halbuild.runtime import Device, open_device
from halbuild.user_code.reads import is_library


@dataclass(frozen=True)
class DeviceIdentity:
    """It names no machine, so machines with equal devices and drivers share their results."""

    name: str = ""
    driver: str = ""
    subgroup_size: int = 0
    missing: str = ""
    """Why the device cannot be opened, and what would mend that."""


@cache
def identify(name: str) -> DeviceIdentity:
    try:
        device = open_device(name)
    except (DeviceError, UsageError) as error:
        hint = error.diagnostics[0].hint
        return DeviceIdentity(missing=f"{error.message}; {hint}" if hint else error.message)
    return DeviceIdentity(str(device), device.driver, device.subgroup_size)


def record_driver(job: Workspace) -> None:
    """Make inputs of the files whose change may give another identity. The device must be open."""
    libraries = drivers.loaded_libraries()
    if any(libraries.values()):
        _start_again()
    for path in {*drivers.registrations(), *libraries}:
        if not is_library(path):
            job.observe(path, "stamp")


def opened(name: str, expected: DeviceIdentity) -> Device:
    if identify(name) != expected:
        _start_again()
    return open_device(name)


def _start_again() -> None:
    """A process keeps the driver that it has loaded. The engine tries again in a new one."""
    sys.exit("the device or its driver has changed since this process began")
