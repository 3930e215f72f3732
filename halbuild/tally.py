"""What became of each test of a build, whether it ran or its record still held."""

from typing import Literal

import msgspec

from halbuild.engine.build import Build
from halbuild.model.stage import TEST_STAGES
from halbuild.model.verdicts import TestResult
from halbuild.plan.verdicts import Verdict


def test_results(build: Build, *, remake: bool = True) -> tuple[TestResult, ...]:
    """Without `remake`, a test whose verdict the cache has lost counts as not run."""
    graph, executor = build.graph, build.executor
    tasks = [task for task in graph.nodes if task.partition(":")[0] in TEST_STAGES]
    executor.load((), [task for task in tasks if task not in graph.dirty])
    records = executor.records
    # Most verdicts are equal, so there are few to load.
    wanted = {records[task].products[0] for task in tasks if task in records}
    blobs = executor.load_all(wanted if remake else filter(executor.store.is_whole, wanted))
    verdicts = {digest: msgspec.json.decode(data, type=Verdict) for digest, data in blobs.items()}

    def result(task: str) -> TestResult:
        if not ((record := records.get(task)) and (verdict := verdicts.get(record.products[0]))):
            failed = executor.statuses.get(task) == "failed"
            return TestResult(task, "failed" if failed else "not run")
        seconds = record.timing.seconds if record.timing else 0.0
        status: Literal["skipped", "passed"] = "skipped" if verdict.skipped else "passed"
        return TestResult(task, status, verdict.skipped, seconds, verdict.printed)

    return tuple(map(result, tasks))
