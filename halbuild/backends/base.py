"""What a backend is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from halbuild.backends.edited import Edited
from halbuild.errors import Location, UsageError
from halbuild.model.action import Workspace
from halbuild.model.bucket import Bucket, Candidate, Destination, Serialized
from halbuild.model.job import Job
from halbuild.model.library import Condition, Configuration, DebugLevel, Linking, Optimize
from halbuild.model.module import Interface, Module
from halbuild.model.needs import Needs
from halbuild.model.source import Dialect
from halbuild.model.stage import Stage
from halbuild.model.tool import Tool
from halbuild.registry import BACKENDS

if TYPE_CHECKING:
    from halbuild.embed.catalogue import Catalogue

TargetOptions = TypeVar("TargetOptions")


@dataclass(frozen=True)
class Listing:
    """One of a stage's dumps."""

    extension: str
    render: Callable[[bytes], str] | None = None
    """Gives the text from the code that the stage made. Without it, a dump task runs the stage
    again, and the stage calls `job.dump`."""


class Backend(ABC, Generic[TargetOptions]):
    """A code generator. Register a subclass in the entry-point group `halbuild.backends`.

    Take this spec, and follow `saxpy` through the CPU backend:

        module: blas
        targets: {avx2: {backend: llvm-cpu, cpu: x86-64-v3}}
        executables: {saxpy: saxpy.comp, sdot: sdot.comp}

    While the build is planned, `cpu: x86-64-v3` is decoded into `Options` and passed through
    `resolve`, which spells out the triple and the features. Then, for each executable:

        materialize  A front end compiles saxpy.comp in the backend's `dialect`, and gives a
                     `Module`: unoptimised SPIR-V, with the layout reflected from it.
        configure    The backend fixes the constants and the workgroup size, refuses what the
                     target cannot do, and writes all that it needs of the options into the
                     module's interface.
        translate    It lowers that module to an object file. It is not shown the options, so two
                     targets that configure to the same module are translated once.

    When every executable is translated, `buckets` puts saxpy and sdot into `linked_cpu`. Then, for
    each bucket and target:

        link         The bucket has a part for each object file. The backend adds one that exports
                     `blas_saxpy` and `blas_sdot`.
        serialize    It writes binaries/blas_linked_cpu_avx2.so, and says that both are in there.

    Each of the four stages is a task that runs in a worker process, and is cached under its
    arguments, its `tools` and the backend's own source. It must depend on nothing else, and reads
    and writes files only through its `job`. It fails by raising `CompileError`. For a
    kernel that the target cannot do, `configure` or `translate` raises `UnsupportedError`.
    """

    device: ClassVar[str]
    """What runs the output, unless a target names another device."""
    Options: ClassVar[type]
    """A frozen dataclass. Its fields are the keys that a target may have."""
    formats: ClassVar[tuple[str, ...]]
    """The front ends' formats that `configure` takes: `spirv`, `llvm`, `object`."""
    binary_formats: ClassVar[tuple[str, ...]] = ()
    """What a target's `formats` may list. The package holds the first, so it is always written."""
    combined_format: ClassVar[str | None] = None
    """The binary format, if any, whose files `combine` joins into one library."""
    separate_binaries: ClassVar[bool] = False
    """Whether each executable has a file of its own, which is of use even if another fails."""
    dumps: ClassVar[Mapping[Stage, tuple[Listing, ...]]] = {}
    """The dumps of `configure` and `translate`. Each stage's main output comes first."""
    substitutes: ClassVar[tuple[str, ...]] = ()
    """The extensions of the dumps of `translate` that `substitute` can read back."""

    @abstractmethod
    def default_targets(self) -> Mapping[str, TargetOptions]:
        """The targets, by name, for a spec that only names the backend."""

    def host_targets(self) -> Mapping[str, TargetOptions]:
        """The targets that suit this machine best."""
        return self.default_targets()

    def resolve(self, options: TargetOptions) -> TargetOptions:
        """Check options, and replace whatever depends on this machine by what it means.

        Raises `SpecError`, with the key at fault as its `about`.
        """
        return options

    def needs_runtime(self, options: TargetOptions) -> str:
        """The key, if any, because of which only `halbuild.runtime` can run a target's code."""
        return ""

    def has_jit(self, options: TargetOptions) -> bool:
        """Whether the runtime may run this backend's stages, to specialise a target's shaders.

        If so, `configure` must list the constants that are open, and `retain` is needed.
        """
        return False

    def retain(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: TargetOptions,
        debug_level: DebugLevel,
    ) -> Module:
        """The SPIR-V for the package to keep, with the spec's constants set and the others open.

        It has an entry point for each export. It runs with the tools of `configure`.
        """
        raise NotImplementedError

    def dialect(self, options: TargetOptions) -> Dialect:
        return Dialect()

    def tools(self, stage: Stage, format: str) -> tuple[Tool, ...]:
        """What a stage runs for a source of this format. For a bucket, the format is empty."""
        return ()

    def link_tools(self, options: TargetOptions) -> tuple[Tool, ...]:
        """What `link` runs only for a target with these options, beyond its `tools`."""
        return ()

    @abstractmethod
    def configure(
        self,
        job: Job,
        module: Module,
        configuration: Configuration,
        options: TargetOptions,
        debug_level: DebugLevel,
    ) -> Module:
        """The result has one entry point for each export, in order, each with a layout."""

    @abstractmethod
    def translate(
        self, job: Job, module: Module, optimize: Optimize, debug_level: DebugLevel
    ) -> Module:
        """Optimise, and generate code."""

    def renders(self, stage: Stage) -> bool:
        """Whether all of a stage's dumps come from its code, so that it need not run again.

        A subclass that overrides the stage may dump more than its parent declared.
        """
        last = next(kind for kind in type(self).__mro__ if {stage, "dumps"} & vars(kind).keys())
        listings = vars(last).get("dumps", {}).get(stage)
        return bool(listings) and all(listing.render for listing in listings)

    def render(self, job: Job, stage: Stage, module: Module) -> None:
        for listing in self.dumps.get(stage, ()):
            if listing.render:
                job.dump(listing.extension, partial(listing.render, module.code))

    def allocator(self) -> str:
        """A `malloc` library that makes `translate` quicker, and changes no result.

        A build with much to translate starts workers that preload it.
        """
        return ""

    def substitute(self, job: Job, made: Module, edited: Edited, optimize: Optimize) -> Module:
        """For `--substitute`: what `translate` has `made`, with the code of an edited dump.

        `tools` is asked for this too, with the dump's extension as the format.
        """
        raise NotImplementedError

    def needs(self, interface: Interface, condition: Condition) -> Needs:
        """What a device needs to run a translated module, and to keep to a condition as it does."""
        return interface.needs

    def unserializable(self, interface: Interface, formats: Sequence[str]) -> str:
        """Why one of these binary formats cannot hold a translated module, or else nothing.

        It is asked for a target with `unsupported: skip`, which then leaves the module out.
        """
        return ""

    def buckets(
        self, candidates: Sequence[Candidate], linking: Linking
    ) -> Mapping[str, Sequence[str]]:
        """Which executables to link, by bucket name. Those in no bucket are left as they are.

        The candidates are sorted by name. The planner puts `<module>_` before each bucket's name.
        """
        return {}

    def link(self, job: Workspace, bucket: Bucket) -> Bucket:
        """Give the entry points the names that they will have in the binary, and join the code.

        An executable that is in no bucket passes through here alone, in its `serialize` task.
        """
        return bucket

    @abstractmethod
    def serialize(self, job: Workspace, bucket: Bucket, to: Destination) -> Mapping[str, str]:
        """Emit the binaries, and return the path of the one that holds each export."""

    def combine(
        self, job: Workspace, module: "Catalogue", buckets: Sequence[Serialized], folder: str
    ) -> None:
        """Join a module's buckets, for every target that lists `combined_format`, in that order.

        It runs with the tools of `serialize`, and emits `combined_files` into `folder`.
        """
        raise NotImplementedError

    def combined_files(self, prefix: str, targets: Sequence[TargetOptions]) -> Sequence[str]:
        """The names of the files that `combine` emits. CMake needs them before any is built."""
        raise NotImplementedError


def find_backend(name: str, where: Location | None = None) -> Backend[Any]:
    if name not in _found:
        kind = BACKENDS.load(name, where)
        if not (isinstance(kind, type) and issubclass(kind, Backend)):
            message = f"the backend '{name}' ({BACKENDS.reference(name)}) is not a Backend"
            raise UsageError(message, where)
        _found[str(name)] = kind()
    return _found[name]


_found: dict[str, Backend[Any]] = {}
