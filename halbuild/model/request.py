"""What a user asks of one build, and what comes of it.

Named tuples, because a build with nothing to do has no time to import `dataclasses`.
"""

from typing import Literal, NamedTuple

from halbuild.model.stage import Stage


class Request(NamedTuple):
    """The flags that change what is built. Paths are absolute."""

    specs: tuple[str, ...]
    only: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    target_backends: tuple[str, ...] = ()
    compile_to: Stage = "package"
    link: bool = True
    debug_level: Literal[0, 1, 2, 3] | None = None
    dump_intermediates: bool = False
    substitutes: tuple[tuple[str, str], ...] = ()
    """Pairs of `EXECUTABLE/TARGET` and an edited dump."""

    @property
    def partial(self) -> bool:
        return bool(self.only or self.targets)

    @property
    def whole(self) -> bool:
        """Whether what it does not make may be removed. An edited dump may be among that."""
        return not (self.partial or self.substitutes) and self.compile_to == "package"


class Remote(NamedTuple):
    """A team's cache."""

    url: str
    read_only: bool
    timeout: float
    """Seconds by which it may be late in all, before a build goes on without it."""


class Manner(NamedTuple):
    """The flags that change only how it is built."""

    jobs: int
    cache: str | None
    timeout: float
    """Seconds, for one task."""
    keep_going: bool = False
    dry_run: bool = False
    cache_size: str | None = None
    remote: Remote | None = None
    """It fills the `cache`, and is not used without one."""
    scheduler: str | None = None
    """The address of a Dask scheduler; empty for a cluster on this machine; None for no Dask."""


class Result(NamedTuple):
    """Task ids, in the order of the graph. Tasks that were up to date are in none of the lists."""

    ran: tuple[str, ...] = ()
    """In a dry run, those that may have to."""
    cached: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    """The absolute paths of those that are now up to date."""

    @property
    def ok(self) -> bool:
        return not self.failed
