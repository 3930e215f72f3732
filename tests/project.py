"""A scratch project, for tests that read like stories: write, build, edit, build."""

import json
import subprocess
import sys
import textwrap
import zipfile
from dataclasses import dataclass

from halbuild import cli

COMMAND = [sys.executable, "-m", "halbuild"]


def kernel(body="y[i] *= 2.0;", *, before="", size="local_size_x = 64"):
    """GLSL that runs `body` for each `i` below the push constant `n`, with buffers `x` and `y`."""
    return (
        f"#version 450\n{before}\nlayout({size}) in;\n"
        "layout(binding = 0) readonly buffer X { float x[]; };\n"
        "layout(binding = 1) buffer Y { float y[]; };\n"
        "layout(push_constant) uniform Push { uint n; };\n"
        "void main() {\n  uint i = gl_GlobalInvocationID.x;\n  if (i >= n) return;\n"
        f"  {body}\n}}\n"
    )


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    def __getattr__(self, field):
        """`ok`, `ran`, `cached` and `failed`, from `--json`."""
        return json.loads(self.out)[field]

    def stage(self, name):
        """The `<executable>/<target>` of each task of a stage that ran."""
        return sorted(task.partition("/")[2] for task in self.ran if task.startswith(f"{name}:"))

    @property
    def did_nothing(self):
        return self.ok and not self.ran and not self.cached


class Project:
    def __init__(self, root, capture):
        self.root = root
        self._capture = capture

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, content):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        data = textwrap.dedent(content).lstrip("\n").encode() if type(content) is str else content
        (self / path).write_bytes(data)

    def edit(self, path, old, new):
        text = (self / path).read_text()
        assert old in text
        (self / path).write_text(text.replace(old, new))

    def spec(self, text, targets="{vk: {backend: vulkan-spirv}}"):
        """Write halbuild.yaml for the module `m`. `text` starts on its first line."""
        body = textwrap.dedent(text).strip()
        self.write(
            "halbuild.yaml", f"{body}\nmodule: m\n" + f"targets: {targets}\n" * bool(targets)
        )

    def run(self, *words):
        """The command, in this process, which saves a third of a second each time."""
        self._capture.readouterr()
        try:
            status = cli.main(list(map(str, words)))
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *self._capture.readouterr())

    def shell(self, *command, **options):
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        return Outcome(done.returncode, done.stdout, done.stderr)

    def build(self, *flags, status=0):
        jobs = [] if "-j" in flags else ["-j", "1"]
        outcome = self.run("build", "--json", *jobs, *flags)
        assert outcome.status == status, outcome.err
        assert "Traceback" not in outcome.err
        return outcome

    def error(self, *flags, status=1):
        return self.build(*flags, status=status).err

    def files(self, folder="build"):
        """Path -> contents, without halbuild's own state."""
        paths = (
            p for p in (self / folder).rglob("*") if p.is_file() and ".halbuild" not in p.parts
        )
        return {str(path.relative_to(self / folder)): path.read_bytes() for path in sorted(paths)}

    def manifest(self, package="build/m.halpkg"):
        with zipfile.ZipFile(self / package) as archive:
            return json.loads(archive.read("manifest.json"))

    def buckets(self):
        """Executable -> its variants' targets and export names, from the manifest."""
        return {
            executable["name"]: [
                (variant["targets"], [export["name"] for export in variant["exports"]])
                for variant in executable["variants"]
            ]
            for executable in self.manifest()["executables"]
        }

    def variant(self, export, target=None):
        for executable in self.manifest()["executables"]:
            for variant in executable["variants"]:
                names = [each["name"] for each in variant["exports"]]
                if export in names and target in (None, *variant["targets"]):
                    return variant
        raise LookupError(export)

    def export(self, name, target=None):
        return next(e for e in self.variant(name, target)["exports"] if e["name"] == name)

    def binary(self, export, target=None):
        return (self / "build" / self.export(export, target)["binary"]).read_bytes()
