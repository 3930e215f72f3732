"""The Python names that the manual and the examples use stay where they are.

`imports.txt` has a line for each `module:name`, and under it a line for each member. Parameters
follow in brackets, where `name=` is one that is given only by keyword. Lines may be added to the
file, and never removed.
"""

import inspect
import os
import pkgutil
import re
from pathlib import Path

import pytest
from project import COMMAND, kernel

import halbuild

HERE = Path(__file__).parent
ENTRIES = re.findall(r"(?m)^(\S.*)\n((?: .*\n)*)", (HERE / "imports.txt").read_text())


def assert_takes(function, line):
    if "(" not in line:
        return
    parameters = [name for name in inspect.signature(function).parameters if name != "self"]
    released = re.findall(r"\w+=?", line.partition("(")[2])
    positional = [name for name in released if not name.endswith("=")]
    assert parameters[: len(positional)] == positional, line
    assert {name.removesuffix("=") for name in released} <= set(parameters), line


@pytest.mark.parametrize(
    ("line", "members"), ENTRIES, ids=[line.partition("(")[0] for line, _ in ENTRIES]
)
def test_a_name_keeps_its_place_members_and_parameters(line, members):
    found = pkgutil.resolve_name(line.partition("(")[0])
    assert_takes(found, line)
    for member in map(str.strip, members.splitlines()):
        name = member.partition("(")[0]
        fields = (field for base in found.__mro__ for field in inspect.get_annotations(base))
        assert hasattr(found, name) or name in fields, member
        assert_takes(getattr(found, name, None), member)


@pytest.mark.parametrize("name", re.findall(r"halbuild.errors:(\w+Error)\b", str(ENTRIES)))
def test_every_error_is_a_halbuild_error(name):
    from halbuild import errors

    assert issubclass(getattr(errors, name), errors.HalbuildError)


def test_a_loaded_module_and_its_device_keep_their_attributes(project):
    from halbuild import runtime

    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", targets="{cpu: {backend: llvm-cpu}}")
    result = halbuild.build("halbuild.yaml", output="build", jobs=1)
    assert (result.ok, "package:m" in result.ran, list(result.cached)) == (True, True, [])
    assert list(result.packages) == [str(project / "build/m.halpkg")]
    with runtime.load(result.packages[0], "local") as module:
        assert (list(module.exports), dict(module.functions)) == (["k"], {})
        device = module.device
        assert (device.kind, device.subgroup_size) == ("local", 8)
        assert device.name in str(device)
        assert device.allocate(device.limits.alignment).nbytes == device.limits.alignment


def test_a_listener_hears_of_each_task_and_a_failure_has_the_result(project):
    from halbuild.engine.events import Listener
    from halbuild.findings import BuildFailed

    class Recorder(Listener):
        def __init__(self):
            self.planned, self.spans, self.endings, self.diagnostics = set(), {}, {}, []

        def scheduled(self, actions):
            self.planned |= {action.id for action in actions}

        def worked(self, action, span):
            self.spans[action.id] = span

        def ended(self, action, ending, diagnostics):
            self.endings[action.id] = ending
            self.diagnostics += diagnostics

    task = "materialize:m/k/vk"
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}")
    halbuild.build(jobs=1, listener=(heard := Recorder()))
    assert {task, "package:m"} <= heard.planned
    assert heard.endings[task] == heard.endings["package:m"] == "ran"
    span = heard.spans[task]
    assert span.worker and span.start < span.end and span.seconds == span.end - span.start

    halbuild.build(output="again", jobs=1, listener=(heard := Recorder()))
    assert heard.endings[task] == "cached"

    project.write("k.comp", kernel("missing;"))
    with pytest.raises(BuildFailed) as failure:
        halbuild.build(jobs=1, listener=(heard := Recorder()))
    assert (list(failure.value.result.failed), heard.endings[task]) == ([task], "failed")
    error = heard.diagnostics[0]
    assert (error.severity, error.where.path) == ("error", str(project / "k.comp"))
    assert "missing" in error.message
    assert error in failure.value.diagnostics


def test_a_plug_in_is_given_a_job_with_every_released_member(project, monkeypatch):
    """The protocols in `imports.txt` say nothing of the object that a stage is really given."""
    project.write(
        "site/probe-1.dist-info/entry_points.txt", "[halbuild.backends]\nprobe = probe:Probe\n"
    )
    project.write("site/probe-1.dist-info/METADATA", "Name: probe\nVersion: 1\n")
    project.write("site/probe/__init__.py", (HERE / "probe_backend.py").read_bytes())
    monkeypatch.setenv("PYTHONPATH", str(project / "site"), prepend=os.pathsep)
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", targets="{t: {backend: probe}}")

    def build(suffix, *flags):
        project.write("suffix.txt", suffix)
        outcome = project.shell(*COMMAND, "build", "-j", "1", *flags)
        assert outcome.status == 0, outcome.err
        assert project.files()["binaries/m_k_t.bin"] == f"code {suffix}!".encode()
        return outcome

    assert "warning: probed t" in build("one").err
    build("two", "--dump-intermediates")
    assert project.files()["intermediates/m_k_t.translate.txt"] == b"dumping: True"
    build("three", "--dump-intermediates")
