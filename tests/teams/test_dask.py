"""A real `dask scheduler`, and `dask worker` processes in folders of their own."""

import os
import re
import shutil
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from llvmlite import binding
from project import COMMAND, kernel

import halbuild
from benchmarks.teams.servers import Cluster, free_port
from halbuild.cluster.client import DaskClient
from halbuild.cluster.sources import Sources
from halbuild.engine.events import Listener
from halbuild.model.source import Dialect, Source
from halbuild.plan.steps import Materialize
from halbuild.toolchain.tools import SHADERC

FRAIL = """
import os, pathlib, time
from halbuild.backends.vulkan_spirv import VulkanSpirv

class Frail(VulkanSpirv):
    def translate(self, job, module, optimize, debug_level):
        size = module.interface.entry_points[0].workgroup_size[0]
        if size == 13:
            os.abort()
        if size == 99 or pathlib.Path("doomed").exists():
            pathlib.Path("hanging").touch()
            time.sleep(1000)
        return super().translate(job, module, optimize, debug_level)
"""

C_KERNEL = """
#include <halbuild/kernel.h>
#include "../shared/outer.h"
#if __has_include("optional.h")
#define EXTRA 1.0f
#endif
HALBUILD_KERNEL(c) { ((float *)HALBUILD_BINDING(0))[group_x] = INNER + EXTRA; }
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A backend whose compiler crashes or hangs on demand."""
    site = tmp_path_factory.mktemp("site")
    (site / "frail_here.py").write_text(FRAIL)
    (site / "frail-1.dist-info").mkdir()
    (site / "frail-1.dist-info/METADATA").write_text("Name: frail\nVersion: 1\n")
    (site / "frail-1.dist-info/entry_points.txt").write_text(
        "[halbuild.backends]\nf=frail_here:Frail"
    )
    return os.pathsep.join([str(site), str(Path(halbuild.__file__).parents[1])])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, site):
    with closing(Cluster(tmp_path_factory.mktemp("dask"), os.environ | {"PYTHONPATH": site})) as it:
        it.add_workers("a", "b")
        yield it


@pytest.fixture
def frail(project, cluster, site):
    def build(sizes, *flags):
        project.write("k.comp", kernel(size="local_size_x = N"))
        keys = f'source: k.comp, defines: {{N: "{{n}}"}}, matrix: {{n: {sizes}}}'
        project.spec(f'executables: {{"k{{n}}": {{{keys}}}}}', "{t: {backend: f}}")
        command = *COMMAND, "build", "--json", "--no-cache", "-j", "1", *flags
        return project.shell(*command, env=os.environ | {"PYTHONPATH": site})

    return build


class Places(Listener):
    """Task -> the name of the Dask worker whose compiler did it, or `here`."""

    def __init__(self, cluster):
        self.of, self.notes, self._cluster = {}, [], cluster

    def note(self, text):
        self.notes.append(text)

    def worked(self, action, span):
        parent = psutil.Process(int(span.worker.rpartition(":")[2])).ppid()
        names = {process.pid: name for name, process in self._cluster.processes.items()}
        self.of[action.id] = names.get(parent, "here")

    def here(self):
        compiling = ("materialize", "configure", "translate")
        return [task for task, at in self.of.items() if at == "here" and task.startswith(compiling)]


def on_cluster(project, cluster, **options):
    """Builds there and here, which must give the same files, and says where each task ran."""
    places = Places(cluster)
    halbuild.build(scheduler=cluster.address, listener=places, **options)
    halbuild.build(output="local", cache=False, jobs=1, **options)
    assert project.files() == project.files("local")
    return places


def listening(processes):
    sockets = (each for process in processes for each in process.net_connections())
    return {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN}


def test_workers_need_no_shared_files(project, team, cluster):
    project.write("src/c.c", C_KERNEL)
    project.write("src/optional.h", "")
    project.write("shared/outer.h", "#include <inner.h>\n")
    project.write("inc/inner.h", "#define INNER 3.0f\n")
    native = "{source: src/c.c, targets: [cpu], layout: {bindings: [{ordinal: 0}]}}"
    project.edit("halbuild.yaml", "executables:\n", f"executables:\n  c: {native}\n")
    project.edit("halbuild.yaml", "{vk:", "{cpu: {backend: llvm-cpu}, gpu: {backend: cuda}, vk:")
    places = on_cluster(project, cluster, dump_intermediates=True, debug_level=2)
    assert (places.here(), places.notes) == ([], [])
    assert set(places.of.values()) == {"a", "b", "here"}
    assert list(cluster.folder.glob("[ab]/scratch/**/inner.h"))
    assert listening(cluster.family()) == {"127.0.0.1"}

    project.edit("inc/inner.h", "3.0", "4.0")
    places = on_cluster(project, cluster, dump_intermediates=True, debug_level=2)
    assert "translate:m/c/cpu" in places.of and "materialize:m/k1/vk" not in places.of


def test_an_include_that_the_client_overlooks_is_not_silently_another(project, team, cluster):
    project.write("k.comp", kernel("y[i] *= GAIN * N;", before='#include "first.glsl"'))
    project.write("first.glsl", '#include "inc/other.glsl"\n/* hidden */ #include "gain.glsl"\n')
    project.write("inc/other.glsl", '#if 0\n#include "gain.glsl"\n#endif\n')
    project.write("gain.glsl", "const float GAIN = 9.0;\n")
    places = on_cluster(project, cluster)
    assert sorted(places.here()) == [f"materialize:m/k{n}/vk" for n in (1, 2, 3)]


def test_a_python_generator_runs_here_and_the_later_stages_there(project, team, cluster):
    team.generate_with_python()
    places = on_cluster(project, cluster)
    assert sorted(places.here()) == [f"materialize:m/k{n}/vk" for n in (1, 2, 3)]


def test_host_means_the_clients_cpu(project, team, cluster, monkeypatch):
    older = "nehalem" if os.uname().machine == "x86_64" else "cortex-a53"
    monkeypatch.setattr(binding, "get_host_cpu_name", lambda: older)
    monkeypatch.setattr(binding, "get_host_cpu_features", lambda: binding.FeatureMap(crc32=True))
    project.spec("executables: {k: k.comp}", "{cpu: {backend: llvm-cpu, cpu: host}}")
    project.write("k.comp", kernel())
    assert not on_cluster(project, cluster).here()
    assert not {"avx", "lse"} & set(project.variant("k")["requires"])


def test_errors_are_as_a_local_build_gives_them(project, team, cluster):
    project.edit("inc/gain.glsl", "2.0", "two")
    error = project.error("-k", "--scheduler", cluster.address)
    assert "inc/gain.glsl:1" in error and error == project.error("-k")


def test_a_crash_or_a_hang_fails_one_task_and_no_worker(project, cluster, frail):
    outcome = frail([1, 13, 99, 2], "-k", "--timeout", "6", "--scheduler", cluster.address)
    assert outcome.failed == ["translate:m/k13/t", "translate:m/k99/t"]
    assert "the compiler crashed (Aborted)" in outcome.err and "stopped after 6 s" in outcome.err
    assert outcome.stage("translate") == ["k1/t", "k2/t"] and "Dask" not in outcome.err
    assert not (project / "hanging").exists()


def test_a_worker_killed_in_mid_task_costs_nothing_but_time(project, cluster, frail):
    (cluster.folder / "b/doomed").touch()
    (cluster.folder / "b/hanging").unlink(missing_ok=True)

    def kill():
        deadline = time.monotonic() + 120
        while not (cluster.folder / "b/hanging").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        cluster.kill("b")

    (killer := threading.Thread(target=kill)).start()
    outcome = frail("20..40", "--scheduler", cluster.address)
    killer.join()
    (cluster.folder / "b/doomed").unlink()
    cluster.add_workers("b")
    assert outcome.ok and re.fullmatch(r".*worker 'b' at .* was lost\n", outcome.err), outcome.err
    assert frail("20..40", "-o", "local").ok and project.files() == project.files("local")


def test_workers_with_other_tools_are_refused_by_name(project, team, cluster, tmp_path):
    newer = shutil.copytree(Path(halbuild.__file__).parent, tmp_path / "newer/halbuild")
    (newer / "feature.py").write_text("")
    cluster.add_workers("newer", PYTHONPATH=str(newer.parent))
    cluster.add_workers("sdk", HALBUILD_TOOLCHAIN=str(SHADERC.files()[0].parents[1]))
    places = on_cluster(project, cluster)
    cluster.kill("newer")
    cluster.kill("sdk")
    assert not {"newer", "sdk"} & set(places.of.values()) and not places.here()
    first, second = sorted(places.notes)
    assert "'newer'" in first and "refused: it has halbuild (files" in first
    assert "'sdk'" in second and "refused: it has shaderc (files" in second


def test_with_every_worker_refused_there_is_no_build(project, team, cluster, monkeypatch):
    monkeypatch.setenv("HALBUILD_TOOLCHAIN", str(SHADERC.files()[0].parents[1]))
    error = project.error("--executor", "dask", "--scheduler", cluster.address)
    assert "every Dask worker is refused" in error and "'a' at" in error and "'b' at" in error


def test_when_the_scheduler_dies_this_machine_finishes(project, team, cluster):
    """The last test to use the cluster."""

    class Saboteur(Places):
        def worked(self, action, span):
            if "scheduler" in cluster.processes:
                cluster.kill("scheduler")

    result = halbuild.build(scheduler=cluster.address, jobs=1, listener=(seen := Saboteur(cluster)))
    assert result.packages and seen.notes[-1].endswith("with none left, this machine compiles")


def test_with_no_address_a_cluster_is_started_on_loopback(project, team):
    with closing(DaskClient("", 3)) as link:
        assert [worker.threads for worker in link.workers()] == [3]
        assert listening([psutil.Process()]) == {"127.0.0.1"}
    outcome = project.shell(*COMMAND, "build", "--json", "--executor", "dask")
    assert (outcome.err, len(outcome.stage("translate"))) == ("", 3)


def test_a_scheduler_is_needed_only_when_there_is_something_to_compile(project, team, monkeypatch):
    monkeypatch.setattr("halbuild.cluster.client._TIMEOUT_SECONDS", 0.2)
    nobody = "--scheduler", f"tcp://127.0.0.1:{free_port()}"
    assert "cannot reach a Dask scheduler at tcp://127" in project.error(*nobody)
    project.build()
    assert project.build("-o", "other", *nobody).ran == ["package:m"]
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "halbuild[dask]" in project.error("-o", "third", *nobody, status=2)


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ('\ufeff  #  include "a.h"\r\n#include <absent.h>\r\n', ["a.h", "inc/../a.h", "inc/b.h"]),
        ("#include HEADER\n", None),
        ("#if __has_include(HEADER)\n#endif\n", None),
        ('#include "{root}/a.h"\n', None),
    ],
)
def test_which_files_are_sent(project, text, sent):
    project.write("k.c", text.format(root=project.root).encode())
    project.write("a.h", "#include <b.h>\n")
    project.write("inc/b.h", '#include "../a.h"\n')
    step = Materialize(Source("k.c", "c", include_dirs=("inc",)), Dialect(), 1)
    files = Sources(str(project.root)).for_step(step)
    assert (files and sorted(files)) == (sent and [*sent, "k.c"])
