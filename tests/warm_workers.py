"""A pytest plug-in under which builds in this process share their workers, as under `watch`.

Starting a worker takes longer than most tests' builds. A command in another process still starts
its own, and so does a test that is marked `new_workers`.
"""

import os
import sys

import pytest

from halbuild import session
from halbuild.engine.workers import WorkerPool

_UNSEEN_BY_WORKERS = ("PYTEST_CURRENT_TEST", "HALBUILD_CACHE", "HALBUILD_REMOTE")
_KEPT = 3
_new_pool = session.new_pool


class _Lent(WorkerPool):
    def close(self):
        if self._busy:  # the build was interrupted
            super().close()
        self._stopping = False


def pytest_configure(config):
    config.addinivalue_line("markers", "new_workers: each of its builds starts its own workers")


@pytest.fixture(scope="session", autouse=True)
def _warm_workers():
    pools = {}

    def lend(options):
        if options.uses_dask:
            return _new_pool(options)
        environment = (v for v in os.environ.items() if not v[0].startswith(_UNSEEN_BY_WORKERS))
        key = options.workers, *sys.path, *sorted(environment)
        pools[key] = pools.pop(key, None) or _Lent(options.workers)
        if len(pools) > _KEPT:
            WorkerPool.close(pools.pop(next(iter(pools))))
        return pools[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "new_pool", lend)
        yield
    for pool in pools.values():
        WorkerPool.close(pool)


@pytest.fixture(autouse=True)
def _new_workers(request, monkeypatch):
    if request.node.get_closest_marker("new_workers"):
        monkeypatch.setattr(session, "new_pool", _new_pool)
