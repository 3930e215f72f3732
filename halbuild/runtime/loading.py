"""Finding a device for a package."""

import os
from collections.abc import Iterable, Iterator
from functools import cache

from halbuild.errors import DeviceError, Location, UsageError
from halbuild.host.fork import fork_lock
from halbuild.package.archive import Package
from halbuild.registry import DEVICES
from halbuild.runtime.choice import Chooser, variants_of
from halbuild.runtime.device import Device
from halbuild.runtime.module import Module
from halbuild.runtime.weights.parameters import Weights, map_parameters


def open_device(name: str) -> Device:
    """A device such as `local`, `cuda:1` or `vulkan:intel`. Each name is opened once."""
    with fork_lock:
        device = _opened(name)
    device.check_process()
    return device


@cache
def _opened(name: str) -> Device:
    kind, _, selector = name.partition(":")
    device: Device = DEVICES.load(kind)(selector)
    return device


def load(
    path: str | os.PathLike[str],
    device: str | Device | None = None,
    *,
    target: str | None = None,
    parameters: Weights | None = None,
) -> Module:
    """Open a package on a device.

    Without `device`, the package's devices are tried in the order of its targets. The first that
    runs every export is taken, or else the one that runs the most. `target` forces a target.
    `parameters` is the safetensors or GGUF file that has the functions' weights, or a list of them.
    """
    with fork_lock:
        package = Package(path)
    try:
        wanted = package.manifest.parameters
        mapped = None if parameters is None else map_parameters(wanted, parameters)
        return Module(package, *_find_device(package, device, target), mapped)
    except BaseException:
        package.close()
        raise


def _find_device(
    package: Package, wanted: str | Device | None, target: str | None
) -> tuple[Device, Chooser]:
    variants = variants_of(package.manifest, target)
    kinds = list(dict.fromkeys(variant.device for variant in variants))
    export_count = len({export.name for variant in variants for export in variant.exports})
    rejections: list[str] = []
    skipped = [each for each in package.manifest.skipped if target in (None, each.target)]
    devices: Iterable[Device] = _available(kinds, rejections)
    if wanted is not None:
        device = wanted if isinstance(wanted, Device) else open_device(wanted)
        if device.kind not in kinds:
            subject = f"the target '{target}'" if target else "the package"
            message = f"{subject} has no code for {device.kind}"
            hint = f"it has code for {', '.join(kinds)}" if kinds else ""
            if own := [each for each in skipped if each.device == device.kind]:
                hint = f"every kernel was skipped; '{own[0].name}' because {own[0].reason}"
            raise DeviceError(message, Location(package.path), hint=hint)
        devices = [device]

    best, most = None, 0
    for device in devices:
        chooser = Chooser(package.manifest, device, target)
        usable = len(chooser.usable())
        if usable > most:
            best, most = (device, chooser), usable
        if usable == export_count:
            break
        rejections += [f"on {device}:", *(f"  {line}" for line in chooser.rejections())]
    if not best:
        rejections += dict.fromkeys(f"{each.target} skipped: {each.reason}" for each in skipped)
        message = "\n  ".join(["no variant in the package runs here:", *rejections])
        raise DeviceError(message, Location(package.path))
    return best


def _available(kinds: Iterable[str], rejections: list[str]) -> Iterator[Device]:
    """Open the devices lazily, so that the search can stop at the first that fits."""
    for kind in kinds:
        try:
            yield open_device(kind)
        except (DeviceError, UsageError) as error:
            rejections.append(f"on {kind}: {error.message}")
