"""Show, shrink or check the local cache.

  info    where it is, and how full
  prune   evict what was used longest ago, until it fits its size
  verify  hash everything, and remove what is damaged; exits with 1 if anything was

Each is safe while builds run.
"""

import argparse
from collections.abc import Sequence

from halbuild import api
from halbuild.cache import upkeep
from halbuild.cache.limit import readable_size, running_since, size_limit
from halbuild.cli import options

EXAMPLE = "halbuild cache prune --cache-size 500M"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=_ACTIONS)
    parser.add_argument("--cache", metavar="DIR", help=options.CACHE_HELP)
    options.add_cache_size(parser)


def run(arguments: argparse.Namespace) -> int:
    folder = api.manner_of(None, arguments.cache or True).cache
    assert folder
    return _ACTIONS[arguments.action](folder, size_limit(arguments.cache_size))


def _info(folder: str, limit: int) -> int:
    everything = upkeep.items(folder)
    print(f"folder   {folder}")
    print(f"size     {readable_size(sum(i.size for i in everything))} of {readable_size(limit)}")
    for kind in ("entries", "blobs"):
        print(f"{kind:<8} {_amount([item for item in everything if item.kind == kind])}")
    print(f"builds   {len(running_since(folder))} running")
    return 0


def _prune(folder: str, limit: int) -> int:
    evicted, left = upkeep.prune(folder, limit), upkeep.items(folder)
    why = ", which running builds wrote" if sum(item.size for item in left) > limit else ""
    print(f"evicted {_amount(evicted)}; kept {_amount(left)}{why}")
    return 0


def _verify(folder: str, limit: int) -> int:
    everything, damaged = upkeep.verify(folder)
    for item in damaged:
        print(f"damaged, and removed: {item.path}")
    print(f"checked {_amount(everything)}: {len(damaged):,} damaged")
    return 1 if damaged else 0


def _amount(items: Sequence[upkeep.Item]) -> str:
    size = readable_size(sum(item.size for item in items))
    return f"{len(items):,} file{'s' * (len(items) != 1)} ({size})"


_ACTIONS = {"info": _info, "prune": _prune, "verify": _verify}
