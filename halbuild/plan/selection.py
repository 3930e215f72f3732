"""What a request's flags make of the libraries that the specs describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from halbuild.backends.base import find_backend
from halbuild.errors import UsageError, suggest
from halbuild.model.library import Library
from halbuild.model.views import Reads
from halbuild.options import Request
from halbuild.plan.dumps import INTERMEDIATES
from halbuild.plan.names import FileNames
from halbuild.spec.library import read_library
from halbuild.spec.names import selects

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


def select(request: Request) -> Selection:
    for name in request.target_backends:
        find_backend(name)
    data = dict(request.data)
    libraries = [read_library(s, request.target_backends, data=data.get(s)) for s in request.specs]
    file_names = FileNames()
    for library in libraries:
        file_names.claim_module(library)
        for variant in library.variants:
            file_names.claim(library, variant.executable, variant.target, variant.origins[""])
    variants = [variant for library in libraries for variant in library.variants]
    _check("--only", request.only, [variant.executable for variant in variants], "executable")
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
        variants = tuple(v for v in variants if selects(request.only, v.executable))
    if wanted := request.targets:
        variants = tuple(v for v in variants if selects(wanted, v.target.name, v.target.backend))
    return replace(
        library,
        variants=variants,
        linking=library.linking if request.link else None,
        debug_level=library.debug_level if request.debug_level is None else request.debug_level,
    )
