"""Tasks, as the planner hands them to the engine."""

import hashlib
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeVar

from msgspec import Struct, field

from halbuild.errors import Diagnostic, Location
from halbuild.model.job import Job
from halbuild.model.skipped import Skipped
from halbuild.model.tool import Tool

if TYPE_CHECKING:
    from halbuild.model.views import View

T = TypeVar("T")

Digest = str
"""The SHA-256 of some bytes, in hex."""


def digest_of(data: bytes) -> Digest:
    return hashlib.sha256(data).hexdigest()


class Workspace(Job, Protocol):
    """A job, and the store through which tasks pass their products to one another."""

    inputs: Sequence[Sequence[Digest]]
    """The products of each task in the action's `needs`."""
    emitted: dict[str, Digest]
    """The files so far, by path under the build folder."""
    dumps: dict[str, Digest]
    """The intermediates so far, by extension."""

    def load(self, digest: Digest) -> bytes: ...

    def size(self, digest: Digest) -> int:
        """A blob's length in bytes, without reading it."""

    def decoded(self, digest: Digest, kind: type[T]) -> T:
        """Stored JSON as a value, which other tasks share and so must not be changed."""

    def chunks(self, digest: Digest) -> Iterator[bytes]:
        """Like `load`, for a blob that need not fit in memory. It is checked at its end."""

    def reading(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Like `read`, for a file that need not fit in memory, and must exist."""

    def observe(self, path: str, view: "View") -> None:
        """Make an input of a file, or of a view of it, without loading it."""

    def store(self, data: bytes) -> Digest: ...

    def emit(self, path: str, digest: Digest) -> None:
        """Make stored bytes a file under the build folder."""

    def emitting(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """Write a file under the build folder piece by piece."""

    def revising(self, path: str) -> AbstractContextManager[tuple[IO[bytes] | None, IO[bytes]]]:
        """Like `emitting`, for a large file that depends on the key alone, in a task that is not
        cached. It also gives the file that the task made last time, if that is untouched.

        The file is not hashed, and so is made again even if only its times have changed.
        """


class Step(Protocol):
    """A frozen struct whose fields, with its inputs and tools, determine all that it makes.

    A step that emits files also has `may_emit(path) -> bool`, or its results are not shared. A
    step that is quicker with another `malloc` has `allocator() -> str`, which names the library. A
    step's `crash_hint`, if it has one, is shown when it crashes or hangs.

    A step with `runs_kernels` gets a worker that compiles nothing afterwards, and may have a
    `timeout` of its own. With `keyed_inputs`, only that many of its first inputs are in its key,
    and the step vouches that it takes from the others only what those determine. Its
    `narrowed(inputs)` may leave out the products that the worker need not be told of.
    """

    def run(self, job: Workspace) -> Sequence[Digest]:
        """Do the work, in a worker process, and return the products."""


class PlanJob(Protocol):
    """A planning task's view of the build."""

    reads: dict[str, Digest | None]
    """The planner adds each file that it depends on, by its absolute name."""
    inputs: Sequence[Sequence[Digest]]
    """What the planner's `observe` made of the products of the tasks that it needs."""
    guessing: bool
    """In a dry run, a stale task's products are those that it last made, if any."""
    skipped: list[Skipped]
    """The planner adds each variant that it leaves out."""

    def load_all(self, products: Iterable[Digest]) -> Mapping[Digest, bytes]: ...

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Call `compute`, or reuse what it gave any planner for an equal key in this build."""


class Planner(Protocol):
    """A frozen struct like a step, whose product is more tasks. It runs in the main process, as
    soon as the tasks that it needs have ended. A task that failed has no products."""

    def observe(self, inputs: Sequence[Sequence[Digest]]) -> Sequence[Sequence[Digest]]:
        """The part of its inputs that the planner is shown. Only this part is in its key."""

    def plan(self, job: PlanJob) -> Iterable["Action"]:
        """The tasks, each after those that it needs."""


class Owner(Struct, frozen=True):
    """The module that a task belongs to. Outputs that an owner no longer makes are removed."""

    module: str
    spec: str


class Action(Struct, frozen=True):
    """A task's definition. Names and paths stand here, outside the key, so equal work runs once."""

    id: str
    owner: Owner
    step: Any
    """A `Step` or a `Planner`."""
    tools: tuple[Tool, ...]
    needs: tuple[str, ...] = ()
    target: str = ""
    dump_prefix: str = ""
    """For a dump task, its files' path without the extension. A path that is not absolute is
    under the build folder. The files that it emits go into the same folder."""
    cached: bool = True
    """False for a result that is large, and quick to make again."""
    origins: Mapping[str, Location] = field(default_factory=dict)
    """Where to point for a diagnostic's `about`."""
    early: bool = False
    """Whether the first tasks cannot be known without it. Like the root, it is brought up to date
    before all else, even in a dry run. Such a task is quick, and has no outputs."""

    @property
    def runs_kernels(self) -> bool:
        return getattr(self.step, "runs_kernels", False)

    def located(self, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
        """Make a step's diagnostics absolute, and point those without a place into the spec."""
        located = []
        for diagnostic in diagnostics:
            if where := diagnostic.where:
                path = os.path.join(os.path.dirname(self.owner.spec), where.path)
                where = replace(where, path=path)
            else:
                keys = [*diagnostic.about.split(), ""]
                where = next((self.origins[key] for key in keys if key in self.origins), None)
            located.append(replace(diagnostic, where=where))
        return located

    def may_make(self, record: "Record") -> bool:
        """Whether a record from elsewhere names only files that this task could have written."""
        may_emit = getattr(self.step, "may_emit", lambda path: False)
        names = [*record.files, *record.dumps]
        if any("\0" in name for name in names) or not all(map(may_emit, record.files)):
            return False
        return all(self.dump_prefix and "/" not in extension for extension in record.dumps)


class Timing(Struct, frozen=True, array_like=True):
    """When a result was made. It is only ever shown, and decides nothing."""

    build: float
    """When the build began, in seconds since the epoch."""
    worker: int
    """It tells a build's workers apart, without naming a machine in a shared cache."""
    start: float
    """In seconds from the build's beginning."""
    seconds: float


class Record(Struct, frozen=True):
    """What a task read and made. It holds for as long as its key and its reads do."""

    key: Digest
    reads: dict[str, Digest | None]
    """What was in each file, by its name from the spec's folder. See `views`."""
    products: tuple[Digest, ...]
    files: dict[str, Digest]
    """The outputs, by path under the build folder."""
    dumps: dict[str, Digest]
    """The intermediates, by extension."""
    warnings: tuple[Diagnostic, ...]
    timing: Timing | None = None
    skipped: tuple[Skipped, ...] = ()
    """The variants that a planner left out."""

    def blobs(self) -> list[Digest]:
        return list(dict.fromkeys([*self.products, *self.files.values(), *self.dumps.values()]))

    def outputs(self, action: Action) -> dict[str, Digest]:
        if not (prefix := action.dump_prefix):
            return self.files
        folder = os.path.dirname(prefix)
        files = {f"{folder}/{os.path.basename(path)}": d for path, d in self.files.items()}
        return files | {f"{prefix}.{extension}": d for extension, d in self.dumps.items()}
