"""Choosing the variant of each export that a device will run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from halbuild.errors import DeviceError, UsageError, suggest
from halbuild.model.tuning import Pick
from halbuild.package.manifest import Export, Manifest, Variant
from halbuild.runtime.device import Device
from halbuild.runtime.subgroups import SizedExport
from halbuild.vulkan.requirements import subgroups_may_vary

_UNBOUND = "this runtime cannot bind one"
_UNTYPED = (
    "if a halbuild without images built the package, build it again; otherwise give each type of "
    "image its own binding"
)


@dataclass(frozen=True)
class Choice:
    variant: Variant
    export: Export
    pick: Pick | None = None
    """The entry that led to it, if it was chosen under a tuned name."""

    @cached_property
    def sized_export(self) -> SizedExport:
        architecture, condition = self.variant.architecture, self.variant.condition
        return SizedExport(
            **vars(self.export),
            subgroup_sizes=condition.subgroup_size,
            subgroups_may_vary=subgroups_may_vary(architecture, condition),
            tile=self.pick.tile if self.pick else (),
        )


def variants_of(manifest: Manifest, target: str | None = None) -> list[Variant]:
    """The variants that serve a target, or all of them, in the spec's order of preference."""
    variants = [variant for executable in manifest.executables for variant in executable.variants]
    names = dict.fromkeys([*manifest.targets, *(name for v in variants for name in v.targets)])
    if target is not None and target not in names:
        message = f"the package '{manifest.module}' has no target '{target}'"
        raise UsageError(message, hint=suggest(target, names))
    rank = {name: index for index, name in enumerate(names)}
    serving = (variant for variant in variants if target in (None, *variant.targets))
    return sorted(serving, key=lambda variant: min(rank[name] for name in variant.targets))


class Chooser:
    """Takes the first variant that fits.

    It chooses for each export, not for each bucket, so that linking changes no choice: one kernel
    that needs too much shared memory does not rule out the others in its library.
    """

    def __init__(self, manifest: Manifest, device: Device, target: str | None) -> None:
        self._manifest = manifest
        self._device = device
        self._target = target
        self._candidates: dict[str, list[tuple[Choice, list[str]]]] = {}
        """Export -> each variant that has it, with what the device lacks of the whole variant."""
        for variant in variants_of(manifest, target):
            if variant.device == device.kind:
                lacks = [*device.lacks(variant), *self._unmet_name(variant)]
                for export in variant.exports:
                    candidate = Choice(variant, export), lacks
                    self._candidates.setdefault(export.name, []).append(candidate)
        for name, picks in manifest.tuned.items():
            if own := [each for pick in picks for each in self._picked(pick)]:
                self._candidates[name] = own

    def _picked(self, pick: Pick) -> Iterator[tuple[Choice, list[str]]]:
        if pick.device == self._device.kind and pick.device_name in ("", self._device.name):
            for choice, lacks in self._candidates.get(pick.export, ()):
                yield Choice(choice.variant, replace(choice.export, axes=pick.values), pick), lacks

    def range_of(self, name: str, size: int | None) -> int:
        """Equal for the sizes at which a tuned name stands for the same export, and else 0."""
        choices = self._candidates.get(name, ()) if name in self._manifest.tuned else ()
        return next((c.pick.up_to for c, _ in choices if c.pick and c.pick.serves(size)), 0)

    def usable(self) -> list[str]:
        """The exports that have a variant which fits, sorted."""
        return sorted(name for name in self._candidates if self._first_fit(name))

    def choose(self, name: str, size: int | None = None) -> Choice:
        if choice := self._first_fit(name, size):
            return choice
        if name in self._candidates:
            message = f"no variant of '{name}' runs on {self._device}:"
            raise DeviceError(
                "\n  ".join([message, *self.rejections([name]), *self._skipped(name)])
            )
        built_for: dict[str, list[str]] = {}
        for variant in variants_of(self._manifest):
            for export in variant.exports:
                built_for.setdefault(export.name, []).extend(variant.targets)
        for tuned, picks in self._manifest.tuned.items():
            built_for[tuned] = list({t: t for p in picks for t in built_for.get(p.export, ())})
        if skipped := list(self._skipped(name, is_built=name in built_for)):
            message = f"'{name}' was left out of the package:"
            raise DeviceError("\n  ".join([message, *skipped]))
        if name not in built_for:
            message = f"the package '{self._manifest.module}' has no export '{name}'"
            raise UsageError(message, hint=suggest(str(name), sorted(built_for)))
        wanted = f"the target '{self._target}'" if self._target else self._device.kind
        raise DeviceError(f"'{name}' was not built for {wanted}, only {', '.join(built_for[name])}")

    def rejections(self, names: Sequence[str] | None = None) -> list[str]:
        """A line for each variant of these exports, or of all, that says what the device lacks."""
        lines = (
            f"{', '.join(choice.variant.targets)} needs {', '.join(lacks)}"
            for name in names or self._candidates
            for choice, lacks in self._with_unmet_needs(name)
        )
        return list(dict.fromkeys(lines))

    def _skipped(self, name: str, *, is_built: bool = True) -> Iterator[str]:
        """Why the build left an export out of this device's targets, or else out of them all."""
        for each in self._manifest.skipped:
            is_wanted = each.device == self._device.kind and self._target in (None, each.target)
            if each.name == name and (is_wanted or not is_built):
                yield f"{each.target} was skipped: {each.reason}"

    def _first_fit(self, name: str, size: int | None = None) -> Choice | None:
        fitting = (choice for choice, lacks in self._with_unmet_needs(name) if not lacks)
        return next((each for each in fitting if not each.pick or each.pick.serves(size)), None)

    def _with_unmet_needs(self, name: str) -> Iterator[tuple[Choice, list[str]]]:
        for choice, lacks in self._candidates.get(name, ()):
            export = choice.export
            excess = self._device.limits.exceeded_by(export)
            unbindable = _unbindable(export, self._device)
            yield choice, [*lacks, *self._unmet_size(choice), *excess, *unbindable]

    def _unmet_name(self, variant: Variant) -> Iterator[str]:
        patterns, name = variant.condition.device_name, self._device.name.casefold()
        # A name only steers the choice, so forcing a target overrides it. Code may rely on a size.
        named = any(fnmatchcase(name, pattern.casefold()) for pattern in patterns)
        if patterns and not named and not self._target:
            yield f"a device named {' or '.join(map(repr, patterns))}"

    def _unmet_size(self, choice: Choice) -> Iterator[str]:
        sizes = self._device.subgroup_range
        default = choice.export.subgroup_size or self._device.subgroup_size
        if sizes.size_for(choice.sized_export, default) is None:
            yield sizes.unmet(choice.sized_export, default)


def _unbindable(export: Export, device: Device) -> Iterator[str]:
    for binding in export.layout.bindings:
        if not (binding.is_buffer or device.images):
            yield f"a {binding.type} at {binding} (this device binds only buffers)"
        elif binding.unbindable:
            why = _UNTYPED if binding.has_texels and not binding.image else _UNBOUND
            yield f"a {binding.unbindable} at {binding} ({why})"
