"""The operating system's services, and their fallbacks where Linux's calls are missing."""

import os
import sys
import time
from pathlib import Path

import pytest

from halbuild.host import locks, machine, memory
from halbuild.host.background import run_detached
from halbuild.toolchain.tools import SHADERC


def test_locks_exclude_each_other_unless_both_are_shared(tmp_path):
    with open(tmp_path / "lock", "wb") as a, open(tmp_path / "lock", "wb") as b:
        assert locks.lock(a) and not locks.lock(b, shared=True, wait=False)
        locks.unlock(a)
        assert locks.lock(b, shared=True, wait=False) and locks.lock(a, shared=True, wait=False)
        assert not locks.lock(a, wait=False)


def test_locks_and_machine_import_nothing_slow(project):
    script = "import sys, halbuild.host.locks, halbuild.host.machine; print(*sys.modules)"
    root = Path(machine.__file__).parents[2]
    loaded = project.shell(sys.executable, "-S", "-c", script, cwd=root).out.split()
    assert "halbuild.host.locks" in loaded
    assert {"ctypes", "platformdirs", "re", "subprocess", "typing"}.isdisjoint(loaded)


@pytest.mark.parametrize(("variable", "base"), [("", "home/.cache"), ("relative", "relative")])
def test_the_user_cache_follows_xdg_cache_home(project, monkeypatch, variable, base):
    monkeypatch.setenv("HOME", str(project / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", variable)
    assert machine.user_cache("x") == str(project / base / "halbuild/x")


def test_cores_are_counted_without_sched_getaffinity(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity")
    assert machine.cores() == os.cpu_count()


@pytest.mark.parametrize("has_proc", [True, False])
def test_libraries_load_from_memory_without_memfd(monkeypatch, has_proc):
    binary = SHADERC.files()[1].read_bytes()
    monkeypatch.setattr(memory, "_memfd_create", lambda: -1)
    monkeypatch.setattr(os.path, "isdir", lambda path: has_proc)
    assert memory.load_from_memory(binary).spvContextCreate


def test_detached_code_runs_after_the_call_returns(tmp_path):
    go, done = tmp_path / "go", tmp_path / "done"
    wait = f"for _ in range(1200): os.path.exists({str(go)!r}) or time.sleep(0.05)"
    run_detached(f"import os, time\n{wait}\nopen({str(done)!r}, 'w')")
    assert not done.exists()
    go.touch()
    deadline = time.monotonic() + 60
    while not done.exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)
