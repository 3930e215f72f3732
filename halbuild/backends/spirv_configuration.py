"""The part of `configure` that is the same for every backend that takes SPIR-V."""

import re
from collections.abc import Sequence
from dataclasses import replace

from halbuild.backends.declared import checked_layout, exported
from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.spirv import taken_as_valid, violation_beyond_rounding
from halbuild.model.job import Job
from halbuild.model.library import Configuration, Declared
from halbuild.model.module import EntryPoint, Module, WorkgroupSize
from halbuild.model.source import Dialect
from halbuild.spirv.binary import Binary
from halbuild.spirv.enums import Decoration
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import by_spec_id, folded, open_constants, specialize, with_defaults


def configure_spirv(
    module: Module, configuration: Configuration, *, freeze: bool = False, jit: bool = False
) -> tuple[Reflection, tuple[EntryPoint, ...]]:
    """The specialised module, and an entry point for each export with its final layout.

    A target that cannot specialise at run time asks to `freeze` the other constants at their
    defaults. Its module is then sure to be valid. Any other target's is no less valid than it was.
    With `jit`, the entry points list the frozen constants as open, since the runtime can set them.
    """
    with taken_as_valid(module.code):
        source = reflection = Reflection(Binary.parse(module.code))
        entry_points = module.interface.entry_points
        values, defaults = _constants_of_sizes(source, entry_points, configuration)
        with CompileError.amending(about="specialize_defaults workgroup_size"):
            defaults |= by_spec_id(source.module, dict(configuration.specialize_defaults))
            if defaults:
                reflection = Reflection(with_defaults(source, defaults))
                entry_points = reflection.entry_points()
        for entry, declared in exported(entry_points, configuration):
            _check_size(entry, declared.default_workgroup_size)
        values |= by_spec_id(source.module, dict(configuration.specialize))
        if values:
            reflection = Reflection(specialize(reflection, values))
            entry_points = reflection.entry_points()
        pairs = exported(entry_points, configuration)
        chosen = [_as_declared(reflection, *pair) for pair in pairs]
        if (freeze or values or defaults) and not configuration.is_retained:
            settled = folded(reflection, at_defaults=freeze or bool(defaults))
            _validate(source.binary, settled, freeze)
    is_closed = freeze and not jit
    return reflection, tuple(replace(e, spec_constants=()) if is_closed else e for e in chosen)


def warn_of_frozen_sizes(
    job: Job, reflection: Reflection, entries: Sequence[EntryPoint], configuration: Configuration
) -> None:
    """1 is what `local_size_x_id` gives when the source names no size, and is seldom meant."""
    unsettled = open_constants(reflection.module)
    # A default that the spec gives is meant, even if it is 1.
    given = dict(configuration.specialize_defaults)
    module, spec_ids = reflection.module, reflection.module.decorated(Decoration.SpecId)
    meant = {n for id, n in spec_ids.items() if str(n) in given or module.name(id) in given}
    unsettled -= {id for id, n in spec_ids.items() if n in meant}
    for entry, declared in exported(entries, configuration):
        ids = reflection.workgroup_size_ids(entry.name)
        extents = zip("xyz", ids, entry.workgroup_size, strict=False)
        frozen = [axis for axis, id, extent in extents if id in unsettled and extent == 1]
        if frozen and not declared.default_workgroup_size:
            message = (
                f"the workgroup size along {', '.join(frozen)} is left to the host, but this "
                "target cannot set it at run time, so here it is frozen at 1"
            )
            hint = "set it with `workgroup_size` or `specialize`, or give the target `jit: true`"
            job.warn(Diagnostic(message, hint=hint, about="specialize source", severity="warning"))


def _constants_of_sizes(
    reflection: Reflection, entry_points: Sequence[EntryPoint], configuration: Configuration
) -> tuple[dict[str, str], dict[str, str]]:
    """The values and the defaults, by SpecId, that the declared workgroup sizes imply."""
    spec_ids = reflection.module.decorated(Decoration.SpecId)
    everyone = replace(configuration, declared=configuration.declared + configuration.siblings)
    values: dict[str, str] = {}
    defaults: dict[str, str] = {}
    setters: dict[int, tuple[str, int]] = {}
    for entry, declared in exported(entry_points, everyone):
        ids = reflection.workgroup_size_ids(entry.name)
        size = declared.workgroup_size or declared.default_workgroup_size or ()
        own = {spec_ids[id]: n for id, n in zip(ids, size, strict=False) if id in spec_ids}
        for spec_id, extent in own.items():
            setter, first = setters.setdefault(spec_id, (entry.name, extent))
            if first != extent:
                raise CompileError(
                    f"the workgroup sizes of '{setter}' and '{entry.name}' set the "
                    f"specialisation constant {spec_id} to both {first} and {extent}",
                    hint="exports share their executable's constants, so use two executables",
                    about="exports workgroup_size",
                )
            (values if declared.workgroup_size else defaults)[str(spec_id)] = str(extent)
    return values, defaults


def _validate(source: Binary, settled: Binary, freeze: bool) -> None:
    def violation(binary: Binary) -> str | None:
        return violation_beyond_rounding(binary.encode(), Dialect(), any_bit_width=True)

    if not (broken := violation(settled)):
        return
    if not (own := violation(source)):
        hint = "a block is laid out for its arrays' default lengths, so only its last may grow"
        raise CompileError(
            f"with these specialisation constants, the kernel breaks a rule of Vulkan: {broken}",
            hint=hint if re.search("overlaps|stride", broken) else "",
            about="specialize specialize_defaults workgroup_size source",
        )
    if freeze:  # For Vulkan, the optimiser may yet remove the code at fault.
        raise CompileError(f"the kernel breaks a rule of Vulkan: {own}", about="source")


def _check_size(entry: EntryPoint, declared: WorkgroupSize | None) -> None:
    if declared not in (None, entry.workgroup_size):
        raise CompileError(
            f"the kernel's workgroup size is {list(entry.workgroup_size)}, "
            f"not {list(declared or ())}",
            hint="a spec can set only a size that the kernel leaves open, with local_size_x_id; "
            "`specialize` can change it only if it is given as `{default: [...]}`",
            about="workgroup_size exports",
        )


def _as_declared(reflection: Reflection, entry: EntryPoint, declared: Declared) -> EntryPoint:
    if 0 in entry.workgroup_size:
        raise CompileError(
            "the workgroup size cannot be 0",
            hint="if a program sets it, give it a default with `specialize_defaults`",
            about="specialize specialize_defaults source",
        )
    _check_size(entry, declared.workgroup_size)
    if declared.layout is None:
        return entry
    assert entry.layout
    slots = reflection.used_slots(entry.name), reflection.written_slots(entry.name)
    return replace(entry, layout=checked_layout(declared.layout, entry.layout, *slots))
