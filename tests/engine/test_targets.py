"""Assigning targets, and backends from other packages."""

import json
import os
import shutil

import pytest
from project import COMMAND, kernel

NOTHING = "define void @k(ptr %d, i32 %x, i32 %y, i32 %z) { ret void }"

PLUG_IN = """
from dataclasses import dataclass
from halbuild.backends.base import Backend
from halbuild.model.module import Interface, Module

@dataclass(frozen=True)
class Options:
    label: str = "size"

class Measure(Backend):
    device, Options, formats = "abacus", Options, ("spirv",)

    def default_targets(self):
        return {"tape": Options()}

    def configure(self, job, module, configuration, options, debug_level):
        entry_points = module.interface.entry_points
        return Module(module.code, Interface("text", entry_points, attributes=vars(options)))

    def translate(self, job, module, optimize, debug_level):
        label = module.interface.attributes["label"]
        return Module(f"{label} = {len(module.code)}".encode(), module.interface)

    def serialize(self, job, bucket, to):
        (part,) = bucket.parts
        job.emit(to.binary(part.name, "txt"), part.code)
        return dict.fromkeys(part.exports, to.binary(part.name, "txt"))
"""


def test_with_no_targets_the_build_is_for_the_host_cpu(project):
    project.write("k.ll", NOTHING)
    project.spec("executables: {k: {source: k.ll, layout: {}}}", targets="")
    project.build()
    assert project.buckets() == {"k": [(["host"], ["k"])]}
    assert project.variant("k")["architecture"].startswith(os.uname().machine)


def test_target_backends_gives_default_targets_and_repeats_collapse(project):
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", targets="")
    project.build("--target-backends", "vulkan-spirv,vulkan-spirv")
    assert project.buckets() == {"k": [(["vulkan"], ["k"])]}


def test_the_specs_targets_outrank_target_backends(project):
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}")
    project.build("--target-backends", "llvm-cpu")
    assert project.buckets() == {"k": [(["vk"], ["k"])]}


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("backend: vulkan", "the registered backends are vulkan-spirv, llvm-cpu"),
        ("backend: vulkan-spirv, device: metal", "the registered devices are cuda, vulkan, local"),
        ("backend: vulkan-spirv, features: [Flaot16]", "did you mean 'Float16'?"),
        ("backend: vulkan-spirv, spirv: 1.6", "vulkan1.1 takes SPIR-V 1.3 at most"),
        ("backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: skylak", "did you mean 'skylake'?"),
        ("backend: llvm-cpu, features: [+avx3]", "feature 'avx3'"),
        ("backend: llvm-cpu, triple: mips-linux-gnu", "has no architecture 'mips'"),
        ("backend: llvm-cpu, triple: aarch64-freebsd", "after 'aarch64-', write linux-gnu, "),
        ("backend: llvm-cpu, triple: x86_64-apple-ios", "builds for ios only on aarch64"),
        ("backend: llvm-cpu, triple: x86_64-windows, checked: true", "runs only on Linux"),
        ("backend: llvm-cpu, triple: riscv64-linux-gnu, cpu: host", "the triple is for riscv64"),
    ],
)
def test_a_bad_target_is_an_error_at_its_line(project, target, message):
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", f"{{t: {{{target}}}}}")
    error = project.error(status=2)
    assert error.startswith("halbuild.yaml:3:") and message in error


def test_each_misspelt_processor_gets_a_hint_in_a_process_that_builds_again(project):
    project.write("k.comp", kernel())
    for triple, cpu in ("x86_64", "skylake"), ("aarch64", "neoverse-n1"), ("x86_64", "haswell"):
        target = f"backend: llvm-cpu, triple: {triple}-linux-gnu, cpu: {cpu[1:]}"
        project.spec("executables: {k: k.comp}", f"{{t: {{{target}}}}}")
        assert f"did you mean '{cpu}'?" in project.error(status=2)


def test_a_source_that_a_backend_cannot_take_names_the_way_out(project):
    project.write("k.ll", NOTHING)
    project.spec("executables: {k: k.ll}")
    error = project.error(status=2)
    assert "the target 'vk' cannot build 'k.ll'" in error and "!vulkan-spirv" in error


def test_a_plug_in_is_listed_builds_and_is_rebuilt_when_it_changes(project, monkeypatch):
    project.write("site/measure.py", PLUG_IN)
    project.write("site/measure-1.dist-info/METADATA", "Name: measure\nVersion: 1\n")
    project.write(
        "site/measure-1.dist-info/entry_points.txt",
        """
        [halbuild.backends]
        measure = measure:Measure
        broken = no_such_module:Backend
        [halbuild.devices]
        abacus = measure:Abacus
        """,
    )
    monkeypatch.setenv("PYTHONPATH", str(project / "site"), prepend=os.pathsep)
    listed = json.loads(project.shell(*COMMAND, "targets", "--json").out)
    assert listed["backends"]["measure"]["default_targets"] == {"tape": {"label": "size"}}
    assert "does not load" in listed["backends"]["broken"]["error"]
    assert "abacus" in listed["devices"]
    assert "  keys             label\n" in project.shell(*COMMAND, "targets").out

    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", "{t: {backend: measure, label: bytes}}")
    assert project.shell(*COMMAND, "build").status == 0
    assert project.binary("k").startswith(b"bytes = ")
    project.edit("site/measure.py", "{label} = ", "{label} is ")
    assert project.shell(*COMMAND, "build").status == 0
    assert project.binary("k").startswith(b"bytes is ")

    shutil.copytree("site", "checkout")
    project.edit("checkout/measure.py", "{label} is ", "{label}: ")
    monkeypatch.setenv("PYTHONPATH", str(project / "checkout"), prepend=os.pathsep)
    assert project.shell(*COMMAND, "build").status == 0
    assert project.binary("k").startswith(b"bytes: ")


FRONT_END = """
from halbuild.plugin import SHADERC, Frontend

def read(job, source, dialect, debug_level):
    from halbuild.frontends import find_frontend

    class Reversed:
        __getattr__ = lambda self, name: getattr(job, name)
        read = lambda self, path, view="": job.read(path)[::-1]

    return find_frontend("glsl").read(Reversed(), source, dialect, debug_level)

LSLG = Frontend("backwards", "read", "spirv", (SHADERC,))
"""


def test_a_plug_in_front_end_reads_the_sources_with_its_suffix(project, monkeypatch):
    project.write("site/backwards.py", FRONT_END)
    project.write("site/backwards-1.dist-info/METADATA", "Name: backwards\nVersion: 1\n")
    points = "[halbuild.frontends]\nlslg = backwards:LSLG"
    project.write("site/backwards-1.dist-info/entry_points.txt", points)
    monkeypatch.setenv("PYTHONPATH", str(project / "site"), prepend=os.pathsep)
    project.write("a.comp", kernel())
    project.write("b.lslg", kernel()[::-1].encode())
    project.spec("executables: {a: a.comp, b: b.lslg}")
    assert project.shell(*COMMAND, "build", "--json").ok
    assert project.binary("a") == project.binary("b")
    project.edit("site/backwards.py", "def read", "# A new version.\ndef read")
    assert project.shell(*COMMAND, "build", "--json").ran == ["materialize:m/b/vk"]
