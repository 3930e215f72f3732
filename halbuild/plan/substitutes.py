"""`--substitute`: an edited dump in place of one stage's output.

The step is another one, and so has another key: nothing is ever stored under the true step's.
What follows is keyed by the edited products, and is as true for them as for any others.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from msgspec import Struct, structs

from halbuild.backends.base import find_backend
from halbuild.backends.edited import Edited
from halbuild.errors import UsageError, display_path, suggest
from halbuild.frontends import FRONTENDS
from halbuild.frontends.files import read_text
from halbuild.model.action import Action, Digest, Workspace
from halbuild.model.library import Library, Variant
from halbuild.model.module import Module
from halbuild.model.source import Dialect, Language, Source
from halbuild.model.stage import STAGES, Stage
from halbuild.plan.names import task_id
from halbuild.plan.steps import Configure, Materialize, Translate, input_of, stored
from halbuild.plan.variants import backend_tools

_STAGES = STAGES[:3]
_TEXT_OF_FORMAT = {"spirv": "spvasm", "llvm": "ll"}


class Substitute(Struct, frozen=True):
    step: Materialize | Configure | Translate
    path: str
    extension: str

    def run(self, job: Workspace) -> Sequence[Digest]:
        text = read_text(job, self.path).decode(errors="replace")
        match self.step:
            case Materialize():
                source = replace(self.step.source, path=self.path, language=self._language)
                source = replace(source, defines=(), generator=None)  # the dump is their result
                products = structs.replace(self.step, source=source).run(job)
            case Configure():
                products = stored(job, self._configured(job, self.step))
            case Translate(name, optimize, debug_level):
                backend, edited = find_backend(name), Edited(self.path, self.extension, text)
                made = backend.translate(job, input_of(job), optimize, debug_level)
                products = stored(job, backend.substitute(job, made, edited, optimize))
        job.dump(self.extension, lambda: text)  # the file may be the dump itself
        return products

    @property
    def _language(self) -> Language:
        return cast(Language, self.extension)

    def _configured(self, job: Workspace, step: Configure) -> Module:
        """Configured again, to be reflected and checked. Its constants are set already."""
        backend, given = find_backend(step.backend), input_of(job)
        made = backend.configure(job, given, step.configuration, step.options, step.debug_level)
        dialect = backend.dialect(step.options) if self.extension == "spvasm" else Dialect()
        source = Source(self.path, self._language)
        edited = FRONTENDS[self._language].read(job, source, dialect, step.debug_level)
        interface = replace(
            edited.interface,
            attributes=made.interface.attributes,
            stands_in_for=given.interface.stands_in_for,
        )
        configuration = replace(step.configuration, specialize=())
        return backend.configure(
            job, Module(edited.code, interface), configuration, step.options, step.debug_level
        )


class _Wish(Struct, frozen=True):
    library: Library
    variant: Variant
    stage: Stage
    path: str
    extension: str

    def granted(self, action: Action) -> Action:
        assert isinstance(action.step, Materialize | Configure | Translate)
        path = os.path.relpath(self.path, os.path.realpath(self.library.root))
        own = backend_tools(self.variant.target.backend, self.stage, self.extension)
        step, tools = Substitute(action.step, path, self.extension), (*action.tools, *own)
        return structs.replace(action, step=step, tools=tuple(dict.fromkeys(tools)), cached=False)


def substituted(
    actions: Iterable[Action], libraries: Sequence[Library], asked: Sequence[tuple[str, str]]
) -> Iterator[Action]:
    """`asked` pairs `[STAGE:][MODULE/]EXECUTABLE/TARGET` with a file's absolute path."""
    wishes: dict[str, _Wish] = {}
    for place, path in asked:
        wish = _wish(libraries, place, path)
        if any(other.variant is wish.variant for other in wishes.values()):
            raise UsageError(f"--substitute is given twice for '{place}'")
        task = task_id(wish.stage, wish.library, wish.variant.executable, wish.variant.target)
        wishes[task] = wish
    for action in actions:
        yield wishes.pop(action.id).granted(action) if action.id in wishes else action
    if wishes:
        raise UsageError(f"--compile-to stops before {', '.join(wishes)}, which is substituted")


def _wish(libraries: Sequence[Library], place: str, path: str) -> _Wish:
    stage = next((stage for stage in _STAGES if place.startswith(f"{stage}:")), None)
    library, variant = _variant(libraries, place.removeprefix(f"{stage}:"))
    if not os.path.isfile(path):
        raise UsageError(f"there is no file at {display_path(path)}, to substitute for '{place}'")
    *words, extension = os.path.basename(path).split(".")
    stage = stage or next((stage for stage in _STAGES if words[-1:] == [stage]), None)
    taken = _extensions(variant)
    for each in [stage] if stage else reversed(_STAGES):
        if extension in taken[each]:
            return _Wish(library, variant, each, os.path.realpath(path), extension)
    choices = "; ".join(f"{s} takes .{', .'.join(kinds)}" for s, kinds in taken.items() if kinds)
    raise UsageError(
        f"{display_path(path)} cannot stand for {stage or 'any stage'} of '{place}'", hint=choices
    )


def _variant(libraries: Sequence[Library], name: str) -> tuple[Library, Variant]:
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


def _extensions(variant: Variant) -> dict[Stage, tuple[str, ...]]:
    """The dumps of each stage that can be read back."""
    language = variant.source.language
    if not (text := _TEXT_OF_FORMAT.get(FRONTENDS[language].format)):
        raise UsageError(f"'{variant.executable}' is prebuilt, and has no dump to substitute")
    return {
        "materialize": (language, text) if FRONTENDS[language].preprocesses else (text,),
        "configure": (text,),
        "translate": find_backend(variant.target.backend).substitutes,
    }
