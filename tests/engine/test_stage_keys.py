"""A stage's key holds the code of halbuild that the stage runs, and no other."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from project import COMMAND, kernel

import halbuild

PACKAGE = Path(halbuild.__file__).parent

# Each task runs in a process of its own, which has imported only what unpickling its step needs.
RUN_EACH_ALONE = """
import json, os, pickle, shutil, subprocess, sys
from halbuild.engine.events import Listener
from halbuild.engine.job import Places
from halbuild.options import resolve
from halbuild.session import Session

ALONE = '''
import pickle, sys
site = set(sys.modules)
from halbuild.engine.job import StepJob
step, *arguments = pickle.load(sys.stdin.buffer)
StepJob(*arguments).run(step)
for name in sys.modules.keys() - site:
    if name.startswith("halbuild."):
        print(sys.modules[name].__file__)
'''
request, options = resolve((), {"dump_intermediates": True, "dump_binaries_to": "copies"})
with Session(options) as session, session.open(request, Listener()) as build:
    assert session.run(build).ok
    actions = {(type(a.step), a.tools, a.target): a for a in build.graph}.values()
    inputs = {action.id: build.executor.key_inputs(action).inputs for action in actions}
shutil.copytree(options.cache_folder + "/blobs", "own store/blobs")  # It has no memoized value.
missing = {}
for action in actions:
    places = Places(os.getcwd(), "own store", "own store", {})
    dumping = bool(action.dump_prefix)
    job = action.step, places, "", action.id, inputs[action.id], action.target, dumping
    imported = subprocess.check_output([sys.executable, "-c", ALONE], input=pickle.dumps(job))
    in_key = {path for tool in action.tools for path in tool.identity().files}
    missing[action.id] = sorted(set(imported.decode().splitlines()) - in_key)
print(json.dumps(missing))
"""


def test_no_stage_imports_a_module_that_its_key_lacks(project):
    project.write("k.comp", kernel())
    project.write(
        "h.hlsl", "RWStructuredBuffer<float> y; [numthreads(1,1,1)] void main() { y[0]=1; }"
    )
    shutil.copy(PACKAGE.parent / "examples/backend/axpy.c", project.root)
    np.save("x.npy", np.ones(64, np.float32))
    project.spec(
        """
        embed: c
        executables:
          a: k.comp
          b: {source: k.comp, generate: [cat, "{source}"], optimize: size}
          h: {source: h.hlsl, targets: [vk]}
          s: {source: h.hlsl, language: slang, targets: [vk]}
          c:
            source: axpy.c
            targets: [cpu]
            defines: {BLOCK: 64}
            workgroup_size: [64]
            layout: {push_constants: {n: u32, a: f32}, bindings: [{ordinal: 0}, {ordinal: 1}]}
        constants: {x: x.npy}
        functions:
          f:
            outputs: {y: {dtype: f32, shape: [64]}}
            dispatches: [{export: a, bindings: [x, y], push: {n: 64}, workload: 64}]
        """,
        "{vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu, formats: [shared, static]}, "
        "gpu: {backend: cuda}}",
    )
    outcome = project.shell(COMMAND[0], "-c", RUN_EACH_ALONE)
    assert outcome.status == 0, outcome.err
    missing = json.loads(outcome.out)
    stages = {task.partition(":")[0] for task in missing}
    assert stages >= {
        "materialize",
        "translate",
        "link",
        "pool",
        "package",
        "embed",
        "dump",
        "copy",
    }
    assert {task: files for task, files in missing.items() if files} == {}


@pytest.fixture
def edit_halbuild(project, monkeypatch):
    """Gives the tasks that run after some files of a copy of halbuild get a new last line."""
    shutil.copytree(PACKAGE, project / "site/halbuild")
    monkeypatch.setenv("PYTHONPATH", str(project / "site"), prepend=":")
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", "{vk: {backend: vulkan-spirv}, gpu: {backend: cuda}}")

    def build(*paths):
        for path in paths:
            with open(project / "site/halbuild" / path, "a") as file:
                file.write("\n")
        return set(project.shell(*COMMAND, "build", "--json").ran)

    assert "translate:m/k/gpu" in build()
    return build


def test_a_release_makes_stale_only_the_stages_whose_code_it_changes(edit_halbuild):
    assert not edit_halbuild("insight/page/page.css", "cli/build.py", "__init__.py", "dodo.py")
    ran = edit_halbuild("lowering/emit/nvptx.py")
    assert "translate:m/k/gpu" in ran
    assert not [task for task in ran if task.endswith("/vk") or task.startswith("materialize:")]
    assert "materialize:m/k/vk" in edit_halbuild("frontends/shader.py")
