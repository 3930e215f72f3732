"""Getting back products that the cache has lost, to eviction, to damage or to `rm`."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from shutil import copyfileobj

from halbuild.cache.store import LostBlob, Store
from halbuild.model.action import Action, Digest
from halbuild.model.graph import Graph


def salvage(store: Store, lost: set[Digest], outputs: Mapping[Digest, str]) -> None:
    """Most of a library's bytes are still in the build folder."""
    for digest in lost & outputs.keys():
        with suppress(OSError, LostBlob):
            with open(outputs[digest], "rb") as output, store.receiving(digest) as blob:
                copyfileobj(output, blob)
            lost.remove(digest)


def makers(
    graph: Graph, products: Mapping[str, Iterable[Digest]], lost: set[Digest]
) -> list[Action]:
    """The first task to have a blob made it. Later ones only passed it on."""
    left, found = set(lost), []
    for action in graph:
        if not left.isdisjoint(own := products.get(action.id, ())):
            found.append(action)
            left.difference_update(own)
    return found


def side_by_side(run: Callable[[Action], None], actions: Iterable[Action], threads: int) -> None:
    pool = ThreadPoolExecutor(threads)
    try:
        list(pool.map(run, actions))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
