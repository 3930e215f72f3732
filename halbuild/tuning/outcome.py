"""What tuning one name on one device has found, and where that is kept."""

import glob
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from halbuild.cache.store import write_whole
from halbuild.engine.folder import BuildFolder
from halbuild.model.action import digest_of
from halbuild.spec.tuned_file import DeviceEntry, Winner


class Tried(Struct, frozen=True):
    name: str
    values: dict[str, str]
    seconds: tuple[float, ...]
    """One for each of the outcome's `sizes`, unless it was skipped."""
    skipped: str


class Final(Struct, frozen=True):
    """The last round for one size."""

    size: int
    """0 if the winner is for the sum of the case's dispatches."""
    times: dict[str, float]
    """The finalists, fastest first."""
    winner: str
    export: str
    constants: dict[str, str]
    target: str
    source: str
    date: str


class Outcome(Struct, frozen=True):
    module: str
    name: str
    device: str
    """As the tuned file spells it."""
    space: str
    candidates: int
    default: str
    tried: tuple[Tried, ...]
    """In the order in which they were tried."""
    finals: tuple[Final, ...]
    """There are none if no candidate passed."""
    measured: int
    """How many of `tried` were timed now. The others were skipped, or their times still held."""
    seconds: float
    warnings: tuple[str, ...] = ()

    def gain(self, final: Final, name: str | None = None) -> float | None:
        """How many times as fast as the default the winner is, or else this finalist."""
        time = final.times[name or final.winner]
        return final.times[self.default] / time if self.default in final.times else None

    def entry(self) -> DeviceEntry:
        """A range ends halfway to the next size that was measured, on a logarithmic scale."""
        winners = []
        for final, following in zip(self.finals, [*self.finals[1:], None], strict=True):
            up_to = math.isqrt(final.size * following.size) if following else 0
            note = duration(final.times[final.winner]) + f" at size {final.size}" * bool(final.size)
            if gain := self.gain(final):
                note += f", {gain:.2f} times as fast as the default"
            winners.append(
                Winner(final.export, final.constants, up_to, note, final.target, final.source)
            )
        search = f"{len(self.tried)} of {self.candidates} candidates"
        return DeviceEntry(
            tuple(winners), self.space, search, max(each.date for each in self.finals)
        )

    def save(self, folder: BuildFolder) -> None:
        """The report plots the last search for each name and device."""
        stem = digest_of(msgspec.json.encode([self.module, self.name, self.device]))
        path = os.path.join(tuning_folder(folder), "outcomes", f"{stem}.json")
        write_whole(path, [msgspec.json.encode(self)], os.path.dirname(path))


def tuning_folder(folder: BuildFolder) -> str:
    return os.path.join(folder.private, "tune")


def saved_outcomes(folder: BuildFolder) -> Iterator[Outcome]:
    """One that is damaged, or from another version, is passed over."""
    for path in glob.glob(os.path.join(glob.escape(tuning_folder(folder)), "outcomes", "*.json")):
        with suppress(OSError, msgspec.DecodeError):
            yield msgspec.json.decode(Path(path).read_bytes(), type=Outcome)


def duration(seconds: float) -> str:
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.4g} {unit}"
