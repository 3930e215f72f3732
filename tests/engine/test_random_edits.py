"""After any sequence of edits, an incremental build equals a clean one, byte for byte."""

import os
import random
import shutil
from contextlib import closing
from dataclasses import dataclass, field

import pytest
import yaml
from project import kernel

from halbuild.engine.events import Listener
from halbuild.errors import HalbuildError
from halbuild.options import Request, run_options
from halbuild.session import Session, new_pool
from halbuild.toolchain.tools import SHADERC

TARGETS = {
    "new": {"backend": "vulkan-spirv", "env": "vulkan1.3"},
    "old": {"backend": "vulkan-spirv"},
    "twin": {"backend": "vulkan-spirv", "features": ["Int64"], "defines": {"TWIN": 1}},
    "cpu": {"backend": "llvm-cpu"},
}
HEADERS = ["src/a.glsl", "first/a.glsl", "first/b.glsl", "src/b.glsl"]  # each hides one in second/
BODIES = [
    "y[i] = A * K;",
    "y[i] = x[i] + B;",
    "y[i] = float(int64_t(n) << 33) + A;",  # another requirement, and so another bucket
    "#ifdef TWIN\ny[i] = K;\n#endif",  # keeps variants from merging
    "y[i] = 1.0;",
]
NATIVE = """
define void @k(ptr %d, i32 %x, i32 %y, i32 %z) {{
  store volatile i32 {}, ptr %d
  ret void
}}
"""
C = """
#include <halbuild/kernel.h>
#if __has_include("c.h")
#include "c.h"
#else
#define C 0
#endif
HALBUILD_KERNEL(k) { *(volatile int *)HALBUILD_BINDING(0) = C + K; }
"""
SCRIPT = ["sh", "-c", 'sed "s/y.i. =/&$(cat ${1#*=} 2>&-)/" $0', "{source}", "--with=src/gain.cfg"]
GLSLC = ["glslc", "-D{define}", "-I{include_dir}", "{source}", "-o", "{output}"]
GENERATORS = [
    {"generate": SCRIPT},
    {"generate": [*GLSLC, "-MD", "-MF", "{depfile}"], "language": "spv"},
]
OPTIONAL = {"src/c.h": "#define C {}\n", "second/c.h": "#define C {}\n", "src/gain.cfg": "{} +"}


@dataclass
class World:
    """A project that edits itself. Each public method is one kind of edit."""

    project: object
    rng: random.Random
    spec: dict = field(default_factory=dict)
    flags: dict = field(default_factory=dict)
    history: list = field(default_factory=list)

    def __post_init__(self):
        self.spec = {"module": "m", "include_dirs": ["first", "second"], "executables": {}}
        self.spec["targets"] = {"old": TARGETS["old"], "cpu": TARGETS["cpu"]}
        (self.project / "first").mkdir()
        self._header("second/a.glsl")
        self._header("second/b.glsl")
        self.project.write("src/k.c", C)
        self.edit_native()
        for index in range(3):
            self._source(f"src/{index}.comp")
            self.add_executable()

    def _header(self, path):
        self.project.write(path, f"const float {path[-6].upper()} = {self.rng.randint(1, 3)};\n")

    def _source(self, path):
        includes = "".join(
            f'#include "{name}.glsl"\n'
            if self.rng.random() < 0.7
            else f"#define {name.upper()} 4\n"
            for name in self.rng.sample("ab", 2)
        )
        before = f"#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n{includes}"
        size = f"local_size_x = {self.rng.choice([32, 64, 64, 64])}"
        self.project.write(path, kernel(self.rng.choice(BODIES), before=before, size=size))

    def _inputs(self):
        paths = self.project.root.glob("*/*")
        return sorted(path for path in paths if path.parent.name in ("src", "first", "second"))

    def _some_executable(self):
        return self.rng.choice(sorted(self.spec["executables"]))

    def _save(self):
        self.project.write("halbuild.yaml", yaml.safe_dump(self.spec, sort_keys=False))

    def edit_source(self):
        self._source(f"src/{self.rng.randrange(3)}.comp")

    def edit_all_code(self):
        """As a checkout does. It can change a header and take away the last include of it."""
        for index in range(3):
            self._source(f"src/{index}.comp")
        self._header(self.rng.choice(["second/a.glsl", "second/b.glsl"]))

    def edit_native(self):
        self.project.write("src/k.ll", NATIVE.format(self.rng.randint(1, 3)))

    def edit_header(self):
        self._header(self.rng.choice(["second/a.glsl", "second/b.glsl", *HEADERS]))

    def remove_header(self):
        (self.project / self.rng.choice(HEADERS)).unlink(missing_ok=True)

    def edit_optional_file(self):
        """A source or a generator does without it if it is missing."""
        path = self.rng.choice(sorted(OPTIONAL))
        self.project.write(path, OPTIONAL[path].format(self.rng.randint(1, 3)))
        if self.rng.random() < 0.4:
            (self.project / path).unlink()

    def add_comment(self):
        with self.rng.choice([p for p in self._inputs() if p.suffix != ".cfg"]).open("a") as file:
            file.write(f"{';' if file.name.endswith('.ll') else '//'} {self.rng.random()}\n")

    def edit_and_restore_time(self):
        before = (self.project / "second/a.glsl").stat()
        self._header("second/a.glsl")
        os.utime("second/a.glsl", ns=(before.st_atime_ns, before.st_mtime_ns))

    def add_executable(self):
        if self.rng.random() < 0.35:
            source, layout = (
                self.rng.choice(["src/k.ll", "src/k.c"]),
                {"bindings": [{"ordinal": 0}]},
            )
            keys = {"source": source, "layout": layout, "targets": ["cpu"]}
        else:
            keys = {"source": f"src/{self.rng.randrange(3)}.comp", "targets": ["vulkan-spirv"]}
            keys |= self.rng.choice([{}, {}, *GENERATORS])
        self.spec["executables"][f"k{self.rng.randrange(6)}"] = keys | {"defines": {"K": 1}}
        self._save()

    def remove_executable(self):
        if len(self.spec["executables"]) > 1:
            del self.spec["executables"][self._some_executable()]
            self._save()

    def rename_executable(self):
        keys = self.spec["executables"].pop(self._some_executable())
        self.spec["executables"][f"k{self.rng.randrange(6)}"] = keys
        self._save()

    def change_define(self):
        self.spec["executables"][self._some_executable()]["defines"]["K"] = self.rng.randint(1, 3)
        self._save()

    def change_targets(self):
        names = [*self.rng.sample(["new", "old", "twin"], self.rng.randint(1, 3)), "cpu"]
        self.spec["targets"] = {name: TARGETS[name] for name in names}
        self._save()

    def change_module_keys(self):
        choices = {"module": "mn", "link": [True, False, {"max_exports": 1}], "debug_level": [1, 3]}
        key = self.rng.choice(sorted(choices))
        self.spec[key] = self.rng.choice(choices[key])
        self._save()

    def change_flags(self):
        self.flags = self.rng.choice([{}, {}, {"dump_intermediates": True}, {"link": False}])

    def harm_output(self):
        if outputs := list(self.project.files()):
            path = self.project / "build" / self.rng.choice(outputs)
            data = path.read_bytes()
            path.unlink()
            if (left := self.rng.choice([None, data[:40], data[::-1]])) is not None:
                path.write_bytes(left)

    def lose_cache(self):
        for path in sorted((self.project / "../cache").glob("*/*/*")):
            if self.rng.random() < 0.3:
                path.unlink()

    def remember(self):
        files = {path: path.read_bytes() for path in self._inputs()}
        self.history.append((yaml.safe_dump(self.spec, sort_keys=False), files))

    def revert(self):
        if self.history:
            spec, files = self.rng.choice(self.history[-5:])
            for path in set(self._inputs()) - files.keys():
                path.unlink()
            for path, data in files.items():
                path.write_bytes(data)
            self.spec = yaml.safe_load(spec)
            self._save()


EDITS = [name for name in vars(World) if callable(getattr(World, name)) and name[0] != "_"]
# Most edits leave the spec alone, as in life, and so take the short way through the build.
EDITS += ["edit_source", "edit_header", "edit_native", "edit_optional_file", "add_comment"] * 3


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.new_workers
def test_incremental_equals_clean(project, pytestconfig, monkeypatch, seed):
    SHADERC.install()
    monkeypatch.setenv("PATH", str(SHADERC.prefix / "bin"), prepend=os.pathsep)
    rng = random.Random(seed)
    world, specs = World(project, rng), (str(project / "halbuild.yaml"),)
    cached, uncached = run_options({"jobs": 2}), run_options({"jobs": 2, "cache": False})
    with closing(new_pool(cached)) as pool, closing(new_pool(cached)) as clean_pool:

        def build(folder, options, pool, **flags):
            with Session(options._replace(output=folder), pool) as session:
                session.build(Request(specs, **world.flags | flags), Listener())

        for step in range(1000 if pytestconfig.getoption("--thorough") else 25):
            edits = rng.choices(EDITS, k=rng.choice([1, 1, 2, 3]))
            for edit in edits:
                getattr(world, edit)()
            options = uncached if rng.random() < 0.05 else cached
            if (detour := rng.random()) < 0.1:
                build("build", options, pool, only=(world._some_executable(),))
            elif detour < 0.2:
                header = (project / "second/b.glsl").read_bytes()
                project.write("second/b.glsl", "#error\n")
                try:
                    build("build", options._replace(keep_going=detour < 0.15), pool)
                except HalbuildError as error:
                    assert "#error" in str(error)
                project.write("second/b.glsl", header)
            build("build", options, pool)
            shutil.rmtree("clean", ignore_errors=True)
            build("clean", uncached, clean_pool)
            assert project.files() == project.files("clean"), (step, edits)
