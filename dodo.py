"""The checkout's own tasks. `./do` runs them, and `./do list` lists them."""

import sys

import halbuild
from halbuild.host import machine

DOIT_CONFIG = {"default_tasks": ["demo"], "verbosity": 2, "backend": "sqlite3"}

task_kernels = halbuild.doit_tasks("pipelines/*.yaml")


def python(*words):
    return [sys.executable, *words]


def task_demo():
    """Build pipelines/, then run the examples and check them against NumPy"""
    return {
        "actions": [python("examples/run_kernels.py"), python("examples/imaging/sharpen.py")],
        "task_dep": ["kernels"],
    }


def task_test():
    """Run the tests on every core"""
    cores = str(machine.cores())
    # A file's tests share the packages that they build.
    pytest = python("-m", "pytest", "-q", "-n", cores, "--dist", "loadfile")
    return {
        "actions": [pytest, [*pytest, "tests/engine", "--no-linux-calls", "-k", "not jemalloc"]]
    }


def task_lint():
    """Check style, types and imports"""
    return {
        "actions": [
            python("-m", "ruff", "check"),
            python("-m", "ruff", "format", "--check"),
            *(python("-m", "mypy", "--platform", name) for name in ("linux", "darwin", "win32")),
            ["lint-imports"],
        ]
    }


def task_bench():
    """Measure speed beside peers; `bench:builds` alone takes a quarter of an hour"""
    for name in ("builds", "kernels", "programs", "embedding", "testing", "teams"):
        yield {"name": name, "actions": [python("-m", f"benchmarks.{name}")]}
