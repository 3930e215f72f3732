"""The dodo.py files that are timed: one that uses halbuild, and one that only costs doit's time."""

from pathlib import Path
from typing import Literal

Detail = Literal["task", "package"]


def halbuild_dodo(spec: Path, detail: Detail) -> str:
    keyword = "" if detail == "task" else f", detail={detail!r}"
    return f"""import halbuild
{_config(detail)}
task_kernels = halbuild.doit_tasks({str(spec)!r}{keyword})
"""


def empty_dodo(tasks: int) -> str:
    return f"""{_config(f"empty-{tasks}")}
def task_empty():
    for number in range({tasks}):
        yield {{"name": str(number), "actions": None, "uptodate": [True]}}
"""


def _config(name: str) -> str:
    return f'DOIT_CONFIG = {{"backend": "sqlite3", "dep_file": "{name}.db"}}'
