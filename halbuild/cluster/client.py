"""The client's use of `dask.distributed`: who is there, and a call to one of them."""

import logging
import os
import pickle
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import dask
from distributed import Client, Future, KilledWorker, LocalCluster

from halbuild.cluster.batch import Batch, ItemResult
from halbuild.cluster.worker import VERSION, Refusal
from halbuild.errors import HalbuildError

_TIMEOUT_SECONDS = 10
_ANY_LOOPBACK_PORT = "127.0.0.1:0"


class WorkerLost(Exception):
    """The worker, or the way to it, is gone."""


@dataclass(frozen=True)
class DaskWorker:
    address: str
    name: str
    threads: int

    def __str__(self) -> str:
        return self.address if self.name == self.address else f"'{self.name}' at {self.address}"


class DaskClient:
    def __init__(self, address: str, jobs: int) -> None:
        """With no address, it starts a cluster of `jobs` threads."""
        if "@" in address:  # Dask's own errors would repeat parts of it.
            hint = "Dask authenticates by the certificates in its TLS configuration"
            raise HalbuildError("a Dask scheduler's address cannot hold credentials", hint=hint)
        self._known: dict[str, DaskWorker] = {}
        self._calls: dict[Future, str] = {}
        self._entry = _entry()
        with ExitStack() as stack:
            stack.enter_context(
                dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"})
            )
            logger = logging.getLogger("distributed.client")  # it would tell of each loss too
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
            cluster = address or stack.enter_context(_local_cluster(jobs))
            try:
                self._client = Client(cluster, timeout=_TIMEOUT_SECONDS, set_as_default=False)
            except (OSError, ValueError, RuntimeError) as error:
                raise HalbuildError(
                    f"cannot reach a Dask scheduler at {address}: {error}",
                    hint="an address is like tcp://HOST:8786; `dask scheduler` starts one",
                ) from None
            stack.callback(self._disconnect)
            self.close = stack.pop_all().close

    def workers(self) -> list[DaskWorker]:
        """Calls to those that have gone raise WorkerLost. With the scheduler, all have gone."""
        try:
            present = self._client.nthreads(callback_timeout=3 * _TIMEOUT_SECONDS)
            if not present.keys() <= self._known.keys():
                for address, about in self._client.scheduler_info(n_workers=-1)["workers"].items():
                    self._known[address] = DaskWorker(
                        address, str(about["name"]), about["nthreads"]
                    )
        except Exception:  # what a client without a scheduler raises depends on how far it got
            present = {}
        for call, address in list(self._calls.items()):
            if address not in present:
                with suppress(Exception):
                    call.cancel()
        return [self._known[address] for address in present if address in self._known]

    def call(self, worker: DaskWorker, batch: Batch) -> list[ItemResult]:
        """Raises WorkerLost or Refusal."""
        data = pickle.dumps(batch)
        key = f"halbuild-{os.urandom(16).hex()}"
        call = None
        try:
            call = self._client.submit(
                self._entry, VERSION, data, key=key, workers=[worker.address]
            )
            self._calls[call] = worker.address
            answer = call.result()
        except (CancelledError, KilledWorker):
            raise WorkerLost from None
        except Exception as error:
            if call is None or call.status != "error":
                raise WorkerLost from None
            raise Refusal(f"{type(error).__name__}: {error}") from None
        finally:
            self._calls.pop(call, None)
        if isinstance(answer, str):
            raise Refusal(answer)
        results: list[ItemResult] = pickle.loads(answer)
        return results

    def _disconnect(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=_TIMEOUT_SECONDS)


def _entry() -> Callable[[str, bytes], bytes | str]:
    """A nested function is pickled by value. So the scheduler needs no halbuild, and a worker that
    has none says so."""

    def compile_kernels(version: str, batch: bytes) -> bytes | str:
        from halbuild.cluster.worker import work

        return work(version, batch)

    return compile_kernels


def _local_cluster(jobs: int) -> LocalCluster:
    """One worker in this process is enough, since the compilers run in others."""
    return LocalCluster(
        n_workers=1,
        threads_per_worker=jobs,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        memory_limit=None,
        silence_logs=logging.CRITICAL,
        dashboard_address=None,
        # Without a dashboard it still serves its metrics, on port 8787 unless told otherwise.
        scheduler_kwargs={"dashboard_address": _ANY_LOOPBACK_PORT},
    )
