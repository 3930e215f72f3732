"""`--substitute`: an edited dump in place of one stage's output.

The substitute is a different step with a different key, so its result is never stored as the real
step's. Later tasks have the edited products in their keys, and so are cached as usual.
"""

import os
from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct, structs

from halbuild.backends.base import find_backend
from halbuild.backends.edited import Edited
from halbuild.errors import CompileError, UsageError, display_path, suggest
from halbuild.frontends import find_frontend
from halbuild.frontends.files import read_text
from halbuild.model.action import Action, Digest, Workspace
from halbuild.model.library import Library, VariantSpec
from halbuild.model.module import Module
from halbuild.model.source import Dialect, Source
from halbuild.model.stage import STAGES, VARIANT_STAGES, Stage
from halbuild.model.views import Reads, look
from halbuild.options import Request
from halbuild.plan.names import task_id
from halbuild.plan.steps import Configure, Materialize, Skip, Translate, input_of, stored
from halbuild.plan.variants import backend_tools, frontend_tools

_TEXT_OF_FORMAT = {"spirv": "spvasm", "llvm": "ll"}


class Substitute(Struct, frozen=True):
    step: Materialize | Configure | Translate
    path: str
    extension: str

    def run(self, job: Workspace) -> Sequence[Digest]:
        if why := self._skipped(job):
            raise CompileError(f"a skipped variant cannot be substituted: {why}")
        match step := self._step():
            case Materialize():
                return step.run(job)
            case Configure():
                return stored(job, self._configured(job, step))
            case Translate(name, optimize, debug_level):
                backend = find_backend(name)
                edited = Edited(self.path, self.extension, self._text(job))
                made = backend.translate(job, input_of(job), optimize, debug_level)
                return stored(job, backend.substitute(job, made, edited, optimize))

    def dump(self, job: Workspace, products: Sequence[Digest]) -> None:
        self._step().dump(job, products)
        job.dump(self.extension, lambda: self._text(job))  # The file may be the dump itself.

    def _skipped(self, job: Workspace) -> str:
        step: object = self.step
        if isinstance(step, Skip):
            return step.reason
        why = input_of(job).interface.skipped if not isinstance(step, Materialize) else None
        return why.message if why else ""

    def _step(self) -> Materialize | Configure | Translate:
        if not isinstance(self.step, Materialize):
            return self.step
        # The dump is the result of the defines, the preamble and any generator.
        source = self.step.source
        # A dump of Slang still imports the modules that are beside its source.
        folders = (os.path.dirname(source.path) or ".", *source.include_dirs)
        source = replace(source, path=self.path, language=self.extension, include_dirs=folders)
        return structs.replace(
            self.step, source=replace(source, defines=(), generator=None, preamble="")
        )

    def _text(self, job: Workspace) -> str:
        return read_text(job, self.path).decode(errors="replace")

    def _configured(self, job: Workspace, step: Configure) -> Module:
        """Configure the edited code, to reflect and check it. Its constants are set already."""
        backend, given = find_backend(step.backend), input_of(job)
        made = backend.configure(job, given, step.configuration, step.options, step.debug_level)
        dialect = backend.dialect(step.options) if self.extension == "spvasm" else Dialect()
        source = Source(self.path, self.extension)
        edited = find_frontend(self.extension).read(job, source, dialect, step.debug_level)
        interface = replace(
            edited.interface,
            attributes=made.interface.attributes,
            stands_in_for=given.interface.stands_in_for,
        )
        configuration = replace(step.configuration, specialize=(), specialize_defaults=())
        return backend.configure(
            job, Module(edited.code, interface), configuration, step.options, step.debug_level
        )


class Substitution(Struct, frozen=True):
    library: Library
    variant: VariantSpec
    stage: Stage
    path: str
    extension: str

    def apply(self, action: Action) -> Action:
        path = os.path.relpath(self.path, os.path.realpath(self.library.root))
        backend = self.variant.target.backend
        tools = action.tools + backend_tools(backend, self.stage, self.extension, Substitute)
        if self.stage != "translate":
            tools += frontend_tools(self.extension)
        step = Substitute(action.step, path, self.extension)
        return structs.replace(action, step=step, tools=tuple(dict.fromkeys(tools)), cached=False)


def substitutions(
    libraries: Sequence[Library], request: Request, reads: Reads
) -> dict[str, Substitution]:
    """The keys are task ids. The request pairs `[STAGE:][MODULE/]EXECUTABLE/TARGET` with a file."""
    found: dict[str, Substitution] = {}
    for place, path in request.substitutes:
        each = _substitution(libraries, place, path, reads)
        if any(other.variant is each.variant for other in found.values()):
            raise UsageError(f"--substitute is given twice for '{place}'")
        task = task_id(each.stage, each.library, each.variant.executable, each.variant.target)
        if STAGES.index(each.stage) > STAGES.index(request.compile_to):
            raise UsageError(f"--compile-to stops before {task}, which is substituted")
        found[task] = each
    return found


def _substitution(
    libraries: Sequence[Library], place: str, path: str, reads: Reads
) -> Substitution:
    stage = next((stage for stage in VARIANT_STAGES if place.startswith(f"{stage}:")), None)
    library, variant = _variant(libraries, place.removeprefix(f"{stage}:"))
    look(reads, path, "real")
    if look(reads, path, "kind") != "file":
        raise UsageError(f"there is no file at {display_path(path)}, to substitute for '{place}'")
    *words, extension = os.path.basename(path).split(".")
    stage = stage or next((stage for stage in VARIANT_STAGES if words[-1:] == [stage]), None)
    taken = _extensions(variant)
    for each in [stage] if stage else reversed(VARIANT_STAGES):
        if extension in taken[each]:
            return Substitution(library, variant, each, os.path.realpath(path), extension)
    choices = "; ".join(f"{s} takes .{', .'.join(kinds)}" for s, kinds in taken.items() if kinds)
    raise UsageError(
        f"{display_path(path)} cannot stand for {stage or 'any stage'} of '{place}'", hint=choices
    )


def _variant(libraries: Sequence[Library], name: str) -> tuple[Library, VariantSpec]:
    names = [
        (f"{variant.executable}/{variant.target.name}", library, variant)
        for library in libraries
        for variant in library.variants
    ]
    found = [(lib, v) for own, lib, v in names if name in (own, f"{lib.module}/{own}")]
    if not found:
        hint = suggest(name, (own for own, _, _ in names))
        raise UsageError(f"this build has no variant '{name}' to substitute", hint=hint)
    if len(found) > 1:
        hint = " or ".join(f"{library.module}/{name}" for library, _ in found)
        raise UsageError(f"several modules have a variant '{name}'", hint=f"write {hint}")
    return found[0]


def _extensions(variant: VariantSpec) -> dict[Stage, tuple[str, ...]]:
    """The dumps of each stage that can be read back."""
    language = variant.source.language
    if not (text := _TEXT_OF_FORMAT.get(find_frontend(language).format)):
        raise UsageError(f"'{variant.executable}' is prebuilt, and has no dump to substitute")
    return {
        "materialize": (language, text) if find_frontend(language).preprocesses else (text,),
        "configure": (text,),
        "translate": find_backend(variant.target.backend).substitutes,
    }
