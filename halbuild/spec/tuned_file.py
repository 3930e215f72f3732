"""`<spec's stem>.tuned.yaml`: tuned name -> device -> winners. See docs/how-to/tuning.md."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import yaml

from halbuild.errors import Location, SpecError
from halbuild.model.action import digest_of
from halbuild.model.views import Reads
from halbuild.options import TUNED_SUFFIX
from halbuild.spec import limits
from halbuild.spec.decode import Keyed, decode_as
from halbuild.spec.nodes import Text, parse

_HEADER = "# `halbuild tune` wrote this. Commit it: builds read it, and run the winners.\n"
_CONFLICT = re.compile(rb"^<<<<<<< ", re.MULTILINE)
_PLAIN = re.compile(r"[\w(][\w()./+=@-]*( [\w()./+=@-]+)*", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?", re.ASCII)
_UNWRAPPED = 1 << 30


@dataclass(frozen=True, eq=False)
class Winner(Keyed):
    export: str
    constants: dict[str, str] = field(default_factory=dict)
    up_to: int = 0
    """The largest size that it serves. The last winner has none."""
    measured: str = ""
    """For the reader: the size, the time, and the gain over the default."""
    target: str = ""
    source: str = ""
    """A digest of the winner's code for that target."""


@dataclass(frozen=True, eq=False)
class DeviceEntry(Keyed):
    winners: tuple[Winner, ...]
    space: str = ""
    """A digest of the candidates that there were to choose from."""
    search: str = ""
    """For the reader: how many of them were tried."""
    date: str = ""
    """When the winners were measured, in UTC. A merge keeps the later of two entries."""

    def is_later_than(self, other: "DeviceEntry") -> bool:
        return bool(other.date) and self.date > other.date


Entries = dict[Text, dict[Text, DeviceEntry]]
"""A device is spelt `kind/name`, as in `cuda/NVIDIA H200`."""


def tuned_path(spec: str) -> str:
    return os.path.splitext(spec)[0] + TUNED_SUFFIX


def read_tuned(path: str, reads: Reads) -> Entries:
    """Empty if there is no such file. `reads` notes the file either way."""
    try:
        with open(path, "rb") as file:
            data = file.read(limits.TUNED_BYTES + 1)
    except FileNotFoundError:
        reads[path] = None
        return {}
    except OSError as error:
        raise SpecError(f"cannot read the tuned file: {error.strerror}", Location(path)) from None
    check_size(data, path)
    reads[path] = digest_of(data)
    if conflict := _CONFLICT.search(data):
        raise SpecError(
            "this is what is left of a conflict in a merge",
            Location(path, data.count(b"\n", 0, conflict.start()) + 1),
            hint="keep one side, and add the other with `halbuild tune --merge OTHER.tuned.yaml`",
        )
    entries: Entries = decode_as(parse(data, path), Entries)
    for devices in entries.values():
        for device, entry in devices.items():
            _check(device, entry)
    return entries


def check_size(data: bytes, path: str) -> None:
    if len(data) > limits.TUNED_BYTES:
        message = f"a tuned file may have {limits.TUNED_BYTES >> 20} MiB at most"
        raise SpecError(message, Location(path))


def _check(device: Text, entry: DeviceEntry) -> None:
    if not all(device.partition("/")) or not device.isprintable():
        hint = "write its kind and its name, as in `cuda/NVIDIA H200`"
        raise SpecError(f"{device!r} does not name a device", device.where, hint=hint)
    if not 0 < len(entry.winners) <= limits.TUNED_SIZES:
        raise SpecError(f"a device has 1 to {limits.TUNED_SIZES} winners", device.where)
    if entry.date and not _DATE.fullmatch(entry.date):
        message = f"expected a date such as 2026-01-31 or 2026-01-31 23:59:00, found '{entry.date}'"
        raise SpecError(message, entry.node.key("date").where)
    for smaller, larger in pairwise(entry.winners):
        if not smaller.up_to or 0 < larger.up_to <= smaller.up_to:
            hint = "each winner but the last has an `up_to` above that of the one before"
            raise SpecError("no size is left for this winner", larger.node.where, hint=hint)


def merged(ours: Entries, theirs: Entries) -> Entries:
    """Where both have a device, `theirs` holds."""
    return {name: ours.get(name, {}) | theirs.get(name, {}) for name in ours | theirs}


def tuned_text(entries: Entries) -> str:
    """Entries are sorted and each has lines of its own, so that git can merge most changes."""
    lines = []
    for name, devices in sorted(entries.items()):
        lines += ["", f"{_scalar(name)}:"] if devices else []
        for device, entry in sorted(devices.items()):
            lines.append(f"  {_scalar(device)}:")
            notes = {"date": entry.date, "search": entry.search, "space": entry.space}
            lines += _keys("    ", notes)
            lines.append("    winners:")
            for winner in entry.winners:
                first, *others = _winner_lines(winner)
                lines += f"      - {first.lstrip()}", *others
    return _HEADER + "".join(f"{line}\n" for line in lines)


def _winner_lines(winner: Winner) -> Iterator[str]:
    indent = " " * 8
    yield from _keys(indent, {"up_to": str(winner.up_to or "")})
    yield f"{indent}export: {_scalar(winner.export)}"
    if pairs := [f"{_scalar(name)}: {_scalar(text)}" for name, text in winner.constants.items()]:
        yield f"{indent}constants: {{{', '.join(pairs)}}}"
    notes = {"measured": winner.measured, "target": winner.target, "source": winner.source}
    yield from _keys(indent, notes)


def _keys(indent: str, values: Mapping[str, str]) -> Iterator[str]:
    return (f"{indent}{key}: {_scalar(text)}" for key, text in values.items() if text)


def _scalar(text: str) -> str:
    if _PLAIN.fullmatch(text) and text != "null":
        return text
    return yaml.safe_dump(str(text), default_style='"', allow_unicode=True, width=_UNWRAPPED)[:-1]
