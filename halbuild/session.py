"""The one way into a build, for the command, `watch`, doit, `explain`, `report` and `--verify`.

Until it finds something to do, this imports almost nothing.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Self

from halbuild.engine import stamps
from halbuild.engine.events import Listener, Result
from halbuild.engine.folder import BuildFolder
from halbuild.engine.stamps import StampFile, Stamps
from halbuild.host import machine
from halbuild.model.skipped import Skipped
from halbuild.model.verdicts import TestResult
from halbuild.options import Request, RunOptions

if TYPE_CHECKING:
    from halbuild.cache.remote import RemoteCache
    from halbuild.engine.build import Build
    from halbuild.engine.workers import WorkerPool

PRELOAD = ("halbuild.plan.package_step", "halbuild.frontends.shader:warm_up")


class Session:
    """Any number of builds in one folder, which share their workers. The folder is locked only
    during a build. A `pool` that is given is left running at the end."""

    def __init__(self, options: RunOptions, pool: WorkerPool | None = None) -> None:
        self.options = options
        self.folder = BuildFolder(options.output)
        self.stamps: Stamps = {}
        """The files that the last build depended on or made, whether or not it succeeded."""
        self._pool = pool
        self._failure: Exception | None = None
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def pool(self) -> WorkerPool:
        if not self._pool:
            self._pool = new_pool(self.options)
            self._resources.callback(self._pool.close)
        return self._pool

    def build(self, request: Request, listener: Listener, module: str | None = None) -> Result:
        """Build everything, or one module. Raises BuildFailed if a task fails."""
        result = self.try_build(request, listener, module)
        if self._failure:
            raise self._failure
        return result

    def try_build(self, request: Request, listener: Listener, module: str | None = None) -> Result:
        """As `build`, but failed tasks are only told to the listener, and listed in the result."""
        self._failure = None
        with self._locked(listener):
            index = StampFile.load(self.folder)
            if unchanged := self._unchanged(request, index):
                return unchanged
            try:
                return self._build(request, listener, index, module)
            except OSError as error:
                from halbuild.engine.state import DamagedIndex

                if not isinstance(error, DamagedIndex):
                    raise
            return self._build(request, listener, None, module)

    def up_to_date(self, request: Request) -> tuple[str, ...] | None:
        """The packages, if the stamps alone show that a build would have nothing to do."""
        unchanged = self._unchanged(request, StampFile.load(self.folder))
        return unchanged.packages if unchanged else None

    def inputs(self, request: Request) -> set[str] | None:
        """The specs, sources and tools of a finished build, or None if one has changed since."""
        from halbuild.engine.state import State

        with (
            self.folder.locked(Listener().note),
            closing(State(self.folder, read_only=True)) as state,
        ):
            if self.up_to_date(request) is None:
                return None
            outputs = {self.folder / path for path in state.outputs()}
        paths = {name.partition("\0")[0] for name in self.stamps}
        return {path for path in paths - outputs if not os.path.isdir(path)}

    @contextmanager
    def open(self, request: Request, listener: Listener) -> Iterator[Build]:
        """A build that has not begun, for a caller that runs it in parts or asks it questions."""
        with (
            self._locked(listener),
            self._opened(request, listener, StampFile.load(self.folder)) as build,
        ):
            yield build

    def run(self, build: Build, module: str | None = None) -> Result:
        """Run a build that `open` gave. Failures are in the result, but for an early task's."""
        from halbuild.doit.tasks import run_chains

        build.run(run_chains, module)
        return build.result(self._packages(build))._replace(tests=_test_results(build))

    def verify(self, request: Request, listener: Listener) -> None:
        """Raises an error that names each file in which a build from nothing differs."""
        import tempfile

        from halbuild.engine.outputs import compare

        with self._locked(listener), tempfile.TemporaryDirectory(prefix="halbuild-") as scratch:
            with Session(self.options._replace(output=scratch, cache=False)) as clean:
                # Dumps that go elsewhere are not the folder's, and must not be overwritten.
                elsewhere = request.dump_intermediates_to and os.path.join(scratch, "elsewhere")
                own = request._replace(dump_binaries_to=None, dump_intermediates_to=elsewhere)
                clean.build(own, listener)
            compare(self.folder, clean.folder, request.specs, surplus=request.whole)

    def _build(
        self, request: Request, listener: Listener, index: StampFile | None, module: str | None
    ) -> Result:
        with self._opened(request, listener, index) as build:
            from halbuild.engine.diagnostics import BuildFailed

            try:
                result = self.run(build, module)
            except BuildFailed as failure:
                result = failure.result
        if not result.ok:
            result = result._replace(packages=())
            self._failure = BuildFailed(result, build.executor.diagnostics)
        return result

    def _unchanged(self, request: Request, index: StampFile | None) -> Result | None:
        finished = index and index.finished.get(_root_id(request))
        if not (index and finished and finished[0] == _description(request)):
            return None
        self.stamps = index.files
        if any(stamps.changed(index.files)):
            return None
        skipped, tests = map(Skipped._make, finished[2]), map(TestResult._make, finished[3])
        return Result(packages=finished[1], skipped=tuple(skipped), tests=tuple(tests))

    @contextmanager
    def _locked(self, listener: Listener) -> Iterator[None]:
        with ExitStack() as stack:
            if not self.options.dry_run or os.path.isdir(self.folder.private):
                stack.enter_context(self.folder.locked(listener.note))
            yield

    @contextmanager
    def _opened(
        self, request: Request, listener: Listener, index: StampFile | None
    ) -> Iterator[Build]:
        self.pool.open(warm=not self.options.dry_run)

        from halbuild.engine.build import Build
        from halbuild.errors import HalbuildError
        from halbuild.plan.planners import root_action

        root = root_action(_root_id(request), request, _surroundings(request))
        with ExitStack() as stack:
            remote = self._open_caches(listener, stack)
            build = Build(root, self.folder, index, self.options, listener, self.pool, remote)
            stack.callback(build.state.close)
            try:
                yield build
            except HalbuildError:  # After a bad spec, the index still describes the last good one.
                self._close(build, request)
                raise
            self._close(build, request)

    def _close(self, build: Build, request: Request) -> None:
        if self.options.dry_run:
            return
        finished = None
        if request.whole:  # Only then is it known which outputs are no longer wanted.
            build.sweep(spared=request.spared_stages)
        if build.is_done():
            if request.whole:
                build.executor.outputs.trim_store()
            skipped = [tuple(each) for each in build.skipped()]  # marshal takes no subclass.
            # Under doit this may run as Python exits, when no task can be started.
            results = _test_results(build, remake=False)
            if all(each.status != "not run" for each in results):
                tests = [tuple(each) for each in results]
                finished = _description(request), self._packages(build), skipped, tests
        self.stamps = build.close(finished).files

    def _packages(self, build: Build) -> tuple[str, ...]:
        from halbuild.plan.names import package_id, package_path

        graph, modules = build.graph, (owner.module for owner in build.graph.owners)
        return tuple(
            self.folder / package_path(module)
            for module in modules
            if (task := package_id(module)) in graph.nodes
            if task in build.executor.records or task not in graph.dirty
        )

    def _open_caches(self, listener: Listener, stack: ExitStack) -> RemoteCache | None:
        options = self.options
        if options.dry_run or not (folder := options.cache_folder):
            return None
        from halbuild.cache.upkeep import size_limit, using

        stack.enter_context(using(folder, size_limit(options.cache_size)))
        if not options.remote_cache:
            return None
        from halbuild.cache.remote import RemoteCache

        return stack.enter_context(RemoteCache(options, folder, listener.note))


def new_pool(options: RunOptions) -> WorkerPool:
    if options.uses_dask:
        from halbuild.cluster.pool import DaskPool

        return DaskPool(options.workers, PRELOAD, options.scheduler or "")
    from halbuild.engine.workers import WorkerPool

    return WorkerPool(options.workers, PRELOAD)


def _root_id(request: Request) -> str:
    return f"plan:{request.specs!a}"


def _description(request: Request) -> str:
    return ascii((request, _surroundings(request)))


def _test_results(build: Build, *, remake: bool = True) -> tuple[TestResult, ...]:
    if not any(task.startswith("test:") for task in build.graph.nodes):
        return ()
    from halbuild.tally import test_results

    return test_results(build, remake=remake)


def _surroundings(request: Request) -> str:
    """What a plan depends on that is neither an option nor a file: where tools, plug-ins and
    drivers are looked for, and the CPU that `cpu: host` means."""
    variables: list[object] = [os.environ.get(name) for name in ("HALBUILD_TOOLCHAIN", "PATH")]
    if request.test:
        from halbuild.host import drivers

        variables += drivers.settings()
    # The folder of the script that is running differs between the command and doit.
    path = [p for p in sys.path[1:] if p not in (os.getcwd(), os.path.dirname(sys.argv[0]))]
    return ascii((path, *variables, machine.boot_id()))
