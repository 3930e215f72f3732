"""Building from Python. Until it finds something to do, this imports almost nothing."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from halbuild.engine.events import Listener
from halbuild.engine.folder import BuildFolder
from halbuild.engine.snapshot import Snapshot
from halbuild.host.machine import user_cache
from halbuild.model.request import Manner, Remote, Request, Result
from halbuild.model.stage import Stage
from halbuild.spec.find import PathLike, find_specs, several

if TYPE_CHECKING:
    from halbuild.cache.remote import RemoteCache
    from halbuild.engine.pool import Pool


def build(
    specs: PathLike | Iterable[PathLike] = (),
    *,
    output: PathLike = "build",
    jobs: int | None = None,
    keep_going: bool = False,
    dry_run: bool = False,
    only: str | Iterable[str] = (),
    targets: str | Iterable[str] = (),
    target_backends: str | Iterable[str] = (),
    compile_to: Stage = "package",
    link: bool = True,
    debug_level: Literal[0, 1, 2, 3] | None = None,
    dump_intermediates: bool = False,
    cache: PathLike | bool = True,
    timeout: float | None = None,
    cache_size: str | None = None,
    remote_cache: str | None = None,
    remote_read_only: bool = False,
    remote_timeout: float | None = None,
    executor: Literal["local", "dask"] | None = None,
    scheduler: str | None = None,
    listener: Listener | None = None,
) -> Result:
    """Do what `halbuild build` does, silently. The arguments are that command's.

    Raises `BuildFailed`, which has the `result`, if a task fails, and another `HalbuildError` for
    a bad spec or a missing tool.
    """
    request = Request(
        find_specs(specs),
        several(only),
        several(targets),
        tuple(dict.fromkeys(several(target_backends))),
        compile_to,
        link,
        debug_level,
        dump_intermediates,
    )
    manner = manner_of(jobs, cache, keep_going, timeout)._replace(dry_run=dry_run)
    manner = for_team(
        manner, cache_size, remote_cache, remote_read_only, remote_timeout, executor, scheduler
    )
    return run(request, manner, BuildFolder(output), listener or Listener())


def doit_tasks(
    *specs: PathLike | Iterable[PathLike],
    output: PathLike = "build",
    target_backends: str | Iterable[str] = (),
    link: bool = True,
    debug_level: Literal[0, 1, 2, 3] | None = None,
    dump_intermediates: bool = False,
    cache: PathLike | bool = True,
    cache_size: str | None = None,
    remote_cache: str | None = None,
    remote_read_only: bool = False,
    remote_timeout: float | None = None,
    executor: Literal["local", "dask"] | None = None,
    scheduler: str | None = None,
    task_dep: Iterable[str] = (),
) -> Callable[[], Iterator[Any]]:
    """A task creator for a `dodo.py`: `task_kernels = halbuild.doit_tasks("pipelines/*.yaml")`.

    `task_dep` names tasks to run first, such as one that generates a header.
    """

    def create() -> Iterator[Any]:
        """Build the compute kernels"""
        from halbuild.doit_bridge import Bridge, as_doit_errors

        with as_doit_errors():
            request = Request(
                find_specs(spec for given in specs for spec in several(given)),
                target_backends=tuple(dict.fromkeys(several(target_backends))),
                link=link,
                debug_level=debug_level,
                dump_intermediates=dump_intermediates,
            )
            remote = remote_cache, remote_read_only, remote_timeout
            manner = for_team(manner_of(None, cache), cache_size, *remote, executor, scheduler)
            bridge = Bridge(request, manner, os.fspath(output), run)
        yield from bridge.tasks(list(task_dep))

    return create


def run(
    request: Request,
    manner: Manner,
    folder: BuildFolder,
    listener: Listener,
    pool: "Pool | None" = None,
) -> Result:
    """A `pool` that is given is left running, for the next build."""
    with ExitStack() as stack:
        if not manner.dry_run or os.path.isdir(folder.private):
            stack.enter_context(folder.locked(listener.note))
        standing = Snapshot(folder, request).load()
        changed = set(standing.changed() if standing else ())
        if standing and not changed:
            return Result(packages=standing.packages)

        pool = pool or stack.enter_context(closing(new_pool(manner)))
        if not manner.dry_run:
            pool.open()
        from halbuild.pipeline import Pipeline

        remote = open_caches(manner, listener, stack)
        return Pipeline(request, manner, folder, listener, pool, remote).build(standing, changed)


def open_caches(manner: Manner, listener: Listener, stack: ExitStack) -> "RemoteCache | None":
    if not manner.cache or manner.dry_run:
        return None
    from halbuild.cache.limit import size_limit, using

    stack.enter_context(using(manner.cache, size_limit(manner.cache_size)))
    if not manner.remote:
        return None
    from halbuild.cache.remote import RemoteCache

    return stack.enter_context(RemoteCache(manner.remote, manner.cache, listener.note))


def new_pool(manner: Manner) -> "Pool":
    from halbuild.engine.pool import Pool

    preload = ["halbuild.plan.package_step", "halbuild.frontends.shader:warm_up"]
    if manner.scheduler is None:
        return Pool(manner.jobs, preload)
    from halbuild.cluster.pool import DaskPool

    return DaskPool(manner.jobs, preload, manner.scheduler)


def verify(request: Request, manner: Manner, folder: BuildFolder, listener: Listener) -> None:
    """Raises an error if a build from nothing differs from what is in the folder."""
    from halbuild.verify import compare_with_clean

    uncached = manner._replace(cache=None)
    with folder.locked(listener.note):
        compare_with_clean(request, folder, lambda clean: run(request, uncached, clean, listener))


def manner_of(
    jobs: int | None, cache: PathLike | bool, keep_going: bool = False, timeout: float | None = None
) -> Manner:
    if cache is True:
        cache = os.environ.get("HALBUILD_CACHE") or user_cache("cache")
    folder = None if cache is False else os.path.abspath(cache)
    return Manner(jobs or len(os.sched_getaffinity(0)), folder, timeout or 600, keep_going)


def for_team(
    manner: Manner,
    cache_size: str | None,
    remote_cache: str | None,
    read_only: bool,
    timeout: float | None,
    executor: str | None,
    scheduler: str | None,
) -> Manner:
    """With the options that share work between machines. An empty `remote_cache` means none."""
    url = os.environ.get("HALBUILD_REMOTE_CACHE") if remote_cache is None else remote_cache
    read_only |= os.environ.get("HALBUILD_REMOTE_READ_ONLY", "").lower() not in ("", "0", "false")
    if remote_cache and not manner.cache:
        _refuse("a remote cache fills the local one, which is turned off")
    if executor not in (None, "local", "dask"):
        _refuse(f"the executor is local or dask, not '{executor}'")
    if scheduler and executor == "local":
        _refuse("a scheduler is for the dask executor")
    return manner._replace(
        cache_size=cache_size,
        remote=Remote(url, read_only, timeout or 10) if url else None,
        scheduler=scheduler or ("" if executor == "dask" else None),
    )


def _refuse(message: str) -> NoReturn:
    from halbuild.errors import UsageError

    raise UsageError(message)
