"""What a request's flags make of the libraries that the specs describe."""

from collections.abc import Sequence
from dataclasses import replace

from halbuild.backends.base import find_backend
from halbuild.errors import UsageError, suggest
from halbuild.model.library import Library
from halbuild.model.request import Request
from halbuild.plan.names import FileNames
from halbuild.spec.library import read_library
from halbuild.spec.names import selects


def read_libraries(request: Request, file_names: FileNames) -> list[Library]:
    """A library for each spec, even if nothing in it is selected."""
    for name in request.target_backends:
        find_backend(name)
    libraries = [read_library(s, find_backend, request.target_backends) for s in request.specs]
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
    return libraries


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
    dumping = request.dump_intermediates or request.compile_to not in ("serialize", "package")
    return replace(
        library,
        variants=variants,
        linking=library.linking if request.link else None,
        debug_level=library.debug_level if request.debug_level is None else request.debug_level,
        dump_intermediates=library.dump_intermediates or dumping,
    )
