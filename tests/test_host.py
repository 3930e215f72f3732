"""The operating system's services, and their fallbacks where Linux's calls are missing."""

import ctypes
import os
import sys
import time
from pathlib import Path

import pytest

from halbuild.host import loader, locks, machine, memory
from halbuild.host.background import run_detached
from halbuild.toolchain import lld, llvm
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


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A library with `answer`, which is to be copied into `tmp_path`."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    module = llvm.parse("define i32 @answer() { ret i32 42 }")
    target = llvm.Machine(f"{machine.architecture()}-unknown-linux-gnu", "generic")
    return lld.link({"answer.o": llvm.object_code(module, target, "none")}, ["-shared"])


def test_a_library_is_loaded_from_a_copy_that_is_replaced_if_damaged(library, tmp_path):
    loaded = loader.load_library(library)
    (copy,) = (tmp_path / f"halbuild-{os.geteuid()}").iterdir()
    assert (loaded.answer(), loaded._name) == (42, str(copy))
    copy.unlink()
    copy.write_bytes(library[:100])
    loader.load_library(library)
    assert copy.read_bytes() == library


@pytest.mark.parametrize("fault", ["missing", "shared", "link", "foreign", "noexec"])
def test_a_library_is_loaded_from_memory_if_no_folder_will_do(
    library, tmp_path, monkeypatch, fault
):
    def without_tmp_path(path, dlopen=ctypes.CDLL):
        if path and path.startswith(str(tmp_path)):
            raise OSError(f"{path}: failed to map segment from shared object")
        return dlopen(path)

    folder = tmp_path / f"halbuild-{os.geteuid()}"
    match fault:
        case "missing":
            monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
        case "shared":
            folder.mkdir()
            folder.chmod(0o777)
        case "link":
            (tmp_path / "elsewhere").mkdir(0o700)
            folder.symlink_to("elsewhere")
        case "foreign":
            monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        case "noexec":
            monkeypatch.setattr(ctypes, "CDLL", without_tmp_path)
    loaded = loader.load_library(library)
    assert loaded.answer() == 42 and loaded._name.startswith("/proc/")
    assert not list(tmp_path.glob("*/*"))


def test_libraries_in_memory_do_not_use_up_the_descriptors(library, monkeypatch):
    monkeypatch.setattr(memory, "_MOST_KEPT_OPEN", 0)
    before = len(os.listdir("/proc/self/fd"))
    handles = {memory.load_from_memory(library)._handle for _ in range(3)}
    assert len(handles) == 3 and len(os.listdir("/proc/self/fd")) <= before


def test_the_oldest_copies_of_libraries_are_removed(library, tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "_KEPT_BYTES", 250)
    (folder := tmp_path / f"halbuild-{os.geteuid()}").mkdir(0o700)
    for age in range(4):
        (copy := folder / f"kernels-{age}.so").write_bytes(bytes(100))
        os.utime(copy, (1000 - age, 1000 - age))
    new = Path(loader.load_library(library)._name).name
    assert set(os.listdir(folder)) == {"kernels-0.so", "kernels-1.so", new}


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
