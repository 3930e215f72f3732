"""What a request's flags make of the libraries that the specs describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from halbuild.backends.base import find_backend
from halbuild.errors import UsageError, suggest
from halbuild.model.action import Action, Owner
from halbuild.model.library import Library
from halbuild.model.stage import TaskId
from halbuild.model.views import Reads
from halbuild.options import Request
from halbuild.plan.dumps import INTERMEDIATES
from halbuild.plan.names import FileNames
from halbuild.plan.probes import probe_action
from halbuild.spec.document import Document
from halbuild.spec.library import expand
from halbuild.spec.names import selects
from halbuild.spec.options import SpecOptions, check_settings

if TYPE_CHECKING:
    from halbuild.plan.substitutes import Substitution


@dataclass(frozen=True)
class Selection:
    request: Request
    libraries: list[Library]
    """There is one for each spec, even if nothing in it is selected."""
    file_names: FileNames
    substitutes: Mapping[str, "Substitution"]
    """The edited dumps, by the id of the task that each replaces."""
    reads: Reads
    probed_files: tuple[str, ...] = ()
    """What the probes read, for a caller outside a build."""

    @property
    def plug_ins(self) -> list[str]:
        """The packages, other than halbuild, whose backends took part."""
        names = {target.backend for library in self.libraries for target in library.targets}
        packages = {type(find_backend(name)).__module__.partition(".")[0] for name in names}
        return sorted(packages - {"halbuild"})

    def dump_folder(self, library: Library) -> str:
        """The folder for the library's intermediates, or empty if they are not wanted."""
        request = self.request
        is_early = request.compile_to not in ("serialize", "package")
        wanted = library.dump_intermediates or request.dump_intermediates or is_early
        return request.dump_intermediates_to or (INTERMEDIATES if wanted else "")


class ParsedSpecs:
    """A request's specs, read as far as they can be before their probes have answered."""

    def __init__(self, request: Request) -> None:
        for name in request.target_backends:
            find_backend(name)
        data = dict(request.data)
        documents = [Document(spec, data.get(spec)) for spec in request.specs]
        self.request = request
        self.owners = [Owner(document.module, document.path) for document in documents]
        self.file_names = FileNames()
        for owner in self.owners:
            self.file_names.claim_module(owner.module, owner.spec)
        check_settings(dict(request.set), documents)
        self.options = [SpecOptions(document, dict(request.set)) for document in documents]
        self.probes: list[Action] = [
            probe_action(owner, probe)
            for owner, options in zip(self.owners, self.options, strict=True)
            for probe in options.probes(request.target_backends)
        ]
        self.reads: Reads = {name: d for each in documents for name, d in each.reads.items()}


def select(specs: ParsedSpecs, answers: Mapping[str, str]) -> Selection:
    """`answers` has each probe's, by the id of its task."""
    request, file_names, libraries = specs.request, specs.file_names, []
    probed = [(TaskId.parse(task), answer) for task, answer in answers.items()]
    for spec in specs.options:
        own = {task.name: answer for task, answer in probed if task.module == spec.document.module}
        library = expand(spec, request.target_backends, own, request.trials, testing=request.test)
        libraries.append(library)
        for file in library.rendered:
            file_names.claim_rendered(library, file.name, file.where)
        for variant in library.variants:
            file_names.claim(library, variant.executable, variant.target, variant.origins[""])
    variants = [variant for library in libraries for variant in library.variants]
    tuned = [tuning.name for library in libraries for tuning in library.tunings]
    _check("--only", request.only, [*(each.executable for each in variants), *tuned], "executable")
    targets = [target for library in libraries for target in library.targets]
    _check("--target", request.targets, [n for t in targets for n in (t.name, t.backend)], "target")
    libraries = [_as_requested(library, request) for library in libraries]
    if request.partial and not any(library.variants for library in libraries):
        raise UsageError("none of these executables is built for any of these targets")
    reads = {name: digest for library in libraries for name, digest in library.reads.items()}
    substitutes = {}
    if request.substitutes:
        from halbuild.plan.substitutes import substitutions

        substitutes = substitutions(libraries, request, reads)
    return Selection(request, libraries, file_names, substitutes, reads)


def _check(flag: str, patterns: Sequence[str], names: Sequence[str], kind: str) -> None:
    for pattern in (pattern.removeprefix("!") for pattern in patterns):
        if not selects([pattern], *names):
            hint = suggest(pattern, dict.fromkeys(names))
            raise UsageError(f"no {kind} matches {flag} '{pattern}'", hint=hint)


def _as_requested(library: Library, request: Request) -> Library:
    variants = library.variants
    if request.only:
        tunings = (each for each in library.tunings if selects(request.only, each.name))
        picked = {pick.export for tuning in tunings for pick in tuning.picks}
        variants = tuple(
            v
            for v in variants
            if selects(request.only, v.executable) or picked & {v.executable, *v.exports}
        )
    if wanted := request.targets:
        variants = tuple(v for v in variants if selects(wanted, v.target.name, v.target.backend))
    return replace(
        library,
        variants=variants,
        linking=library.linking if request.link else None,
        debug_level=library.debug_level if request.debug_level is None else request.debug_level,
    )
