"""Planning is a task like any other, so a plan may lead to further plans."""

import os
from contextlib import closing

from msgspec import Struct
from project import kernel

from halbuild.doit.tasks import run_chains
from halbuild.engine.build import Build
from halbuild.engine.events import Listener
from halbuild.engine.folder import BuildFolder
from halbuild.engine.stamps import StampFile
from halbuild.engine.workers import WorkerPool
from halbuild.model.action import Action, Owner
from halbuild.options import RunOptions
from halbuild.toolchain.tools import LLD, SHADERC

STEPS = """
from msgspec import Struct

class Read(Struct, frozen=True):
    path: str

    def run(self, job):
        return [job.store(job.read(self.path).split()[0])]
"""


class Follow(Struct, frozen=True):
    """Each file's first word names the next file, which is not known until a task has read it."""

    def observe(self, inputs):
        return inputs

    def plan(self, job):
        from steps import Read

        (name,) = job.load_all(job.inputs[0]).values() if job.inputs else [b"a"]
        if (path := name.decode()) != "end":
            owner = Owner("m", os.path.abspath("m.yaml"))
            yield Action(f"read:m/{path}", owner, Read(path), ())
            yield Action(f"follow:m/{path}", owner, Follow(), (), (f"read:m/{path}",))


def test_any_number_of_planning_waves_is_built_and_rebuilt(project, monkeypatch):
    project.write("steps.py", STEPS)
    monkeypatch.syspath_prepend(project.root)
    for path, text in {"a": "b", "b": "c", "c": "d", "d": "end", "x": "d"}.items():
        project.write(path, text)
    folder, root = BuildFolder("build"), Action("plan:", Owner("", ""), Follow(), ())

    def build():
        """The files that were read, and those after which a plan was made."""
        with folder.locked(print), closing(WorkerPool(1)) as pool:
            index, options = StampFile.load(folder), RunOptions(cache=False)
            build = Build(root, folder, index, options, Listener(), pool, None)
            build.run(run_chains)
            assert build.is_done()
            build.close(None)
        ran = [task for task, status in build.executor.statuses.items() if status == "ran"]
        return ["".join(t[-1] for t in ran if t.startswith(kind)) for kind in ("read", "follow")]

    assert build() == ["abcd", "abcd"]
    assert build() == ["", ""]
    project.write("b", "c and more")
    assert build() == ["b", ""]
    project.write("a", "x")
    assert build() == ["ax", "axd"]
    project.write("b", "end")
    assert build() == ["", ""]


THREE = "targets: [vulkan-spirv]\nexecutables: {a: k.comp, b: k.comp, c: k.comp}\n"


def test_a_modules_new_plan_is_built_though_another_modules_planner_failed(project):
    project.write("k.comp", kernel())
    for spec in "a.yaml", "b.yaml":
        project.write(spec, THREE)
    project.build("a.yaml", "b.yaml")
    project.edit("a.yaml", ", c: k.comp", "")
    dispatch = "{export: a, workload: [4], bindings: [y]}"
    function = f"{{outputs: {{y: {{dtype: f32, shape: [4]}}}}, dispatches: [{dispatch}]}}"
    project.write("b.yaml", f"{THREE}functions: {{f: {function}}}")
    assert "takes 2 bindings" in project.error("a.yaml", "b.yaml", status=2)
    project.write("b.yaml", THREE)
    assert "package:a" in project.build("a.yaml", "b.yaml", "--verify").ran


def test_a_new_plan_is_built_though_its_planner_had_to_remake_a_lost_blob(project):
    project.write("k.comp", kernel())
    project.write("halbuild.yaml", THREE)
    project.build()
    for blob in (project / "../cache/blobs").glob("*/*"):
        if b"entry_points" in blob.read_bytes():
            blob.unlink()
    project.edit("halbuild.yaml", ", c: k.comp", "")
    assert project.build("--verify").stage("serialize")


def test_a_linker_in_another_toolchain_folder_links_again(project, monkeypatch):
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", "{cpu: {backend: llvm-cpu}}")
    linker, libraries = LLD.files()[0], []
    for folder, flag in ("one", ""), ("two", "--build-id=sha1"):
        project.write(f"{folder}/bin/ld.lld", f'#!/bin/sh\nexec "{linker}" "$@" {flag}\n')
        os.chmod(f"{folder}/bin/ld.lld", 0o755)
        monkeypatch.setenv("HALBUILD_TOOLCHAIN", f"{project / folder}{os.pathsep}{SHADERC.prefix}")
        project.build()
        libraries.append(project.binary("k"))
    assert libraries[0] != libraries[1]
