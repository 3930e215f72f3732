"""Show, shrink or check the local cache.

  info    where it is, and how full
  prune   evict what was used longest ago, until it fits its size
  verify  hash everything, and remove what is damaged; exits with 1 if anything was

Each is safe while builds run.
"""

import argparse
from collections.abc import Sequence

from halbuild.cache import upkeep
from halbuild.cli import options
from halbuild.errors import counted
from halbuild.options import run_options

EXAMPLE = "halbuild cache prune --cache-size 500M"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=_ACTIONS)
    options.add_flags(parser, "cache", "cache_size", off=False)


def run(arguments: argparse.Namespace) -> int:
    given = run_options(vars(arguments))
    assert given.cache_folder
    return _ACTIONS[arguments.action](given.cache_folder, upkeep.size_limit(given.cache_size))


def _info(folder: str, limit: int) -> int:
    everything = upkeep.items(folder)
    print(f"folder   {folder}")
    print(f"size     {upkeep.readable_size(_size(everything))} of {upkeep.readable_size(limit)}")
    for kind in ("entries", "blobs"):
        print(f"{kind:<8} {_amount([item for item in everything if item.kind == kind])}")
    print(f"builds   {len(upkeep.running_since(folder))} running")
    return 0


def _prune(folder: str, limit: int) -> int:
    evicted = upkeep.prune(folder, limit)
    left = upkeep.items(folder)
    why = ", which running builds wrote" if _size(left) > limit else ""
    print(f"evicted {_amount(evicted)}; kept {_amount(left)}{why}")
    return 0


def _verify(folder: str, limit: int) -> int:
    everything, damaged = upkeep.verify(folder)
    for item in damaged:
        print(f"damaged, and removed: {item.path}")
    print(f"checked {_amount(everything)}: {len(damaged):,} damaged")
    return 1 if damaged else 0


def _size(items: Sequence[upkeep.Item]) -> int:
    return sum(item.size for item in items)


def _amount(items: Sequence[upkeep.Item]) -> str:
    return f"{counted(len(items), 'file')} ({upkeep.readable_size(_size(items))})"


_ACTIONS = {"info": _info, "prune": _prune, "verify": _verify}
