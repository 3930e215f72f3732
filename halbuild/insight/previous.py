"""What the last build changed, from the products that the history names and the cache still has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec

from halbuild.backends.base import find_backend
from halbuild.cache.store import LostBlob, Store
from halbuild.engine.folder import BuildFolder
from halbuild.engine.keys import KeyInputs, Run
from halbuild.errors import Diagnostic, HalbuildError, UsageError, display_path
from halbuild.insight.listings import Listings, VariantStage, ranked
from halbuild.insight.survey import history
from halbuild.model.action import digest_of
from halbuild.model.library import Library
from halbuild.model.module import Module, decode_interface
from halbuild.model.stage import Stage, TaskId
from halbuild.options import RunOptions
from halbuild.plan.steps import Translate, readable
from halbuild.toolchain import llvm, spirv_tools

_AS_TEXT: dict[str, tuple[str, Callable[[bytes], str]]] = {
    "spirv": ("spvasm", spirv_tools.disassemble),
    "llvm": ("ll", lambda code: str(llvm.parse(code))),
}


@dataclass(frozen=True)
class Change:
    variant: str
    before: int | None
    """Bytes of code, or None for a new variant."""
    after: int


class LastBuild:
    """The latest build in a folder that had anything to do."""

    def __init__(self, options: RunOptions) -> None:
        folder = BuildFolder(options.output)
        self._runs, self._earlier = history(folder), history(folder, earlier=True)
        if not self._runs:
            raise UsageError(f"nothing has been built in {display_path(folder.path)}")
        self._build = max(run.build for run in self._runs.values())
        self._store = Store(options.cache_folder or folder.store)

    def changes(self, libraries: Sequence[Library], stage: Stage) -> list[Change]:
        changes = []
        for task in (
            VariantStage(each, v, stage).task for each in libraries for v in each.variants
        ):
            run, before = self._runs.get(task), self._before(task)
            if run and (not before or before.products != run.products):
                size_before = self._size(before) if before else None
                changes.append(Change(TaskId.parse(task).subject, size_before, self._size(run)))
        return changes

    def listings(self, place: VariantStage) -> list[Listings]:
        """A stage's listings before that build, and after it."""
        if not (before := self._before(place.task)):
            raise UsageError(f"{place.task} has not been built twice in this folder")
        return [
            Listings(f"{place.task} (before)", self._texts(place, before)),
            Listings(f"{place.task} (last build)", self._texts(place, self._runs[place.task])),
        ]

    def _before(self, task: str) -> Run | None:
        run = self._runs.get(task)
        return self._earlier.get(task) if run and run.build == self._build else run

    def _size(self, run: Run) -> int:
        return len(self._module(run.products).code)

    def _module(self, products: Sequence[str]) -> Module:
        try:
            interface, code = map(self._store.load, products)
        except LostBlob:
            raise HalbuildError(
                "the cache does not hold that build's results",
                hint="both builds must use this cache; --no-cache keeps only the last results",
            ) from None
        return Module(code, decode_interface(interface))

    def _texts(self, place: VariantStage, run: Run) -> dict[str, str]:
        module = self._module(run.products)
        if why := module.interface.skipped:
            raise UsageError(f"{place.task} was skipped in one of the builds: {why.message}")
        texts = self._translated_again(place, run) | {"layout.json": readable(module.interface)}
        if module.interface.format in _AS_TEXT:
            kind, render = _AS_TEXT[module.interface.format]
            texts[kind] = render(module.code)
        elif len(texts) == 1:
            raise HalbuildError(
                f"{place.task} made an object file, whose listing cannot be made again",
                hint="it was prebuilt or substituted, or a tool changed; try an earlier --stage",
            )
        return {kind: texts[kind] for kind in ranked(texts, place)}

    def _translated_again(self, place: VariantStage, run: Run) -> dict[str, str]:
        """An object file has no listing, so translate again, and keep the dumps if it is equal."""
        key_inputs = KeyInputs.decode(run.key_inputs)
        if key_inputs.kind != Translate.__name__:
            return {}
        step = msgspec.convert(key_inputs.step, Translate)
        job, configured = _Replay(place.variant.target.name), self._module(key_inputs.inputs[0])
        backend = find_backend(step.backend)
        again = backend.translate(job, configured, step.optimize, step.debug_level)
        if digest_of(again.code) != run.products[1]:
            job.texts.clear()
        backend.render(job, "translate", self._module(run.products))
        return job.texts


@dataclass
class _Replay:
    """A `Job` that keeps the dumps. It reads no files, since they may have changed."""

    target: str
    root: str = ""
    dumping: bool = True
    texts: dict[str, str] = field(default_factory=dict)

    def read(self, path: str, view: str = "") -> bytes | None:
        return None

    def dump(self, extension: str, render: Callable[[], str]) -> None:
        self.texts[extension] = render()

    def warn(self, warning: Diagnostic) -> None:
        pass

    def memoize(self, key: object, compute: Callable[[], bytes]) -> bytes:
        return compute()
