"""Getting the native tools, and halbuild itself."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from project import COMMAND, kernel

import halbuild
from halbuild.engine import workers
from halbuild.engine.events import Listener
from halbuild.toolchain.tools import SHADERC

CHECKOUT = Path(halbuild.__file__).parents[1]


@pytest.fixture
def bare(project, monkeypatch):
    """A machine that has no toolchain yet."""
    SHADERC.install()
    project.pinned = SHADERC.prefix
    monkeypatch.setenv("XDG_CACHE_HOME", str(project / "../home"))
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}")
    return project


def test_two_builds_at_once_share_one_install(bare):
    assert "not installed" in bare.run("toolchain", "shaderc").out
    builds = [subprocess.Popen([*COMMAND, "build", "--no-cache", "-o", out]) for out in "ab"]
    assert [build.wait() for build in builds] == [0, 0]
    assert bare.files("a") == bare.files("b")
    assert str(SHADERC.prefix) in bare.run("toolchain", "--install", "shaderc").out
    assert "not installed" in bare.run("toolchain", "lld").out


@pytest.mark.new_workers
@pytest.mark.parametrize(("home", "preloaded"), [("home", True), ("my home", False)])
def test_a_large_build_translates_with_jemalloc_to_the_same_bytes(
    bare, monkeypatch, home, preloaded
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(bare / home))
    SHADERC.prefix.parent.mkdir(parents=True)
    SHADERC.prefix.symlink_to(bare.pinned)
    bare.build("--no-cache", "-o", "plain")
    with_jemalloc = set()

    class Watcher(Listener):
        def worked(self, action, span):
            if "libjemalloc" in Path(f"/proc/{span.worker.partition(':')[2]}/maps").read_text():
                with_jemalloc.add(action.id)

        def ended(self, action, ending, diagnostics):
            assert not diagnostics

    monkeypatch.setattr(workers, "_WORTH_A_PROCESS", 0)
    halbuild.build(cache=False, listener=Watcher())
    preloaded &= glibc_takes_jemalloc(bare)
    assert "translate:m/k/vk" in with_jemalloc if preloaded else not with_jemalloc
    assert bare.files() == bare.files("plain")


def glibc_takes_jemalloc(bare):
    code = "from halbuild.frontends.shader import warm_up; warm_up()"
    preload = f"LD_PRELOAD={bare.pinned}/lib/libjemalloc.so"
    return bare.shell("env", preload, sys.executable, "-c", code).status == 0


@pytest.mark.new_workers
def test_a_large_build_does_without_an_allocator_that_crashes_as_the_compiler_loads(
    bare, monkeypatch
):
    shutil.copytree(bare.pinned, SHADERC.prefix, symlinks=True, copy_function=os.symlink)
    (allocator := SHADERC.prefix / "lib/libjemalloc.so").unlink()
    bare.write(
        "crash.c",
        """#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <signal.h>
        #include <string.h>
        void *dlopen(const char *name, int flags) {
          if (name && strstr(name, "shaderc")) raise(SIGSEGV);
          return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(name, flags);
        }""",
    )
    subprocess.run(["cc", "-shared", "-fPIC", "crash.c", "-o", allocator], check=True)
    monkeypatch.setattr(workers, "_WORTH_A_PROCESS", 0)
    assert bare.build("--no-cache").stage("translate")


def test_offline_the_error_says_what_to_do(bare, monkeypatch):
    monkeypatch.setenv("HALBUILD_CONDA_CHANNEL", (bare / "no-mirror").as_uri())
    error = bare.error()
    assert error.count("cannot install shaderc") == 1
    assert "halbuild toolchain --install" in error and "HALBUILD_TOOLCHAIN" in error


def test_an_existing_toolchain_is_used_and_nothing_is_downloaded(bare, monkeypatch):
    monkeypatch.setenv("HALBUILD_TOOLCHAIN", str(bare.pinned))
    assert bare.build().stage("translate") == ["k/vk"]
    assert not (bare / "../home").exists()
    monkeypatch.setenv("HALBUILD_TOOLCHAIN", str(bare.root))
    assert "has no lib/libshaderc_shared.so" in bare.error()


def test_a_toolchain_with_only_the_optimisers_program_gives_the_same_bytes(bare, monkeypatch):
    for path in ("lib/libshaderc.so", "lib/libSPIRV-Tools-shared.so", "bin/spirv-opt"):
        (bare / "sdk" / path).parent.mkdir(parents=True, exist_ok=True)
        (bare / "sdk" / path).symlink_to((bare.pinned / path).resolve())
    monkeypatch.setenv("LD_LIBRARY_PATH", str(bare.pinned / "lib"))
    for toolchain, output in ((bare.pinned, "a"), (bare / "sdk", "b")):
        monkeypatch.setenv("HALBUILD_TOOLCHAIN", str(toolchain))
        assert bare.build("-o", output).stage("translate") == ["k/vk"]
    assert bare.files("a") == bare.files("b")


def test_installed_as_a_wheel_it_builds_outside_the_checkout(project):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "site"]
    subprocess.run([*pip, CHECKOUT], check=True)
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", "[vulkan-spirv, llvm-cpu]")
    environment = os.environ | {"PYTHONPATH": str(project / "site")}
    where = [sys.executable, "-c", "import halbuild; print(halbuild.__file__)"]
    assert project.shell(*where, env=environment).out.startswith(str(project / "site"))
    outcome = project.shell("site/bin/halbuild", "build", env=environment)
    assert outcome.status == 0, outcome.err
    assert {Path(path).suffix for path in project.files()} == {".halpkg", ".so", ".spv"}


@pytest.fixture
def empty_cache_server():
    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Empty) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("remote", [False, True])
def test_offline_doit_ends_with_the_installs_error(bare, monkeypatch, empty_cache_server, remote):
    monkeypatch.setenv("HALBUILD_REMOTE_CACHE", empty_cache_server * remote)
    monkeypatch.setenv("HALBUILD_CONDA_CHANNEL", (bare / "no-mirror").as_uri())
    bare.spec("executables: {k: k.comp, other: k.comp}")
    bare.write("dodo.py", "import halbuild\ntask_kernels = halbuild.doit_tasks()")
    outcome = bare.shell(sys.executable, "-m", "doit", "--continue")
    assert "cannot install shaderc" in outcome.out and "Traceback" not in outcome.err
