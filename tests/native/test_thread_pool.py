"""The thread pool's C: as the IR that libraries have, and as the header that C programs get."""

import os
from pathlib import Path

import pytest
from c_programs import STRICT
from project import kernel

from halbuild.errors import ToolchainError
from halbuild.toolchain.tools import CLANG, LLD, SHADERC
from scripts import pool

PROGRAMS = Path(__file__).with_name("programs")
SPEC = "targets: {cpu: {backend: llvm-cpu, formats: [static]}}\nexecutables: {k: k.comp}"


@pytest.fixture
def sanitized(output, tmp_path):
    """What a program prints under a sanitizer, which may fail with random addresses."""

    def run(sanitizer, *command):
        flags = ["-O1", "-g", f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-pthread"]
        output(*command, *flags, "-o", tmp_path / "main")
        return output("setarch", "--addr-no-randomize", tmp_path / "main")

    return run


@pytest.fixture(scope="module")
def headers(built):
    return built({"m.yaml": SPEC, "k.comp": kernel()}) / "c"


def test_the_committed_ir_is_what_the_script_generates():
    assert pool.GENERATED.read_text() == pool.generated(), "run `python -m scripts.pool`"


def test_a_build_of_shaders_needs_no_clang(project, monkeypatch):
    folders = [str(tool.files()[0].parents[1]) for tool in (SHADERC, LLD)]
    monkeypatch.setenv("HALBUILD_TOOLCHAIN", ":".join(folders))
    with pytest.raises(ToolchainError):
        CLANG.files()
    project.write("k.comp", kernel())
    project.write("halbuild.yaml", f"module: m\n{SPEC}")
    assert "combine:m/llvm-cpu" in project.build().ran


def test_barriers_and_interrupts_have_no_race(sanitized):
    includes = [f"-I{pool.SUPPORT}", f"-I{pool.PACKAGE / 'include'}"]
    assert sanitized("thread", "cc", *includes, PROGRAMS / "pool_host.c") == "ok\n"


@pytest.mark.parametrize(
    ("sanitizer", "compiler"),
    [("thread", ["cc", "-std=c99"]), ("address,undefined", ["c++", "-std=c++11", "-xc++"])],
)
def test_the_pool_for_c_programs_has_no_race_or_leak(sanitized, headers, sanitizer, compiler):
    assert sanitized(sanitizer, *compiler, *STRICT, "-I", headers, PROGRAMS / "threads.c") == "ok\n"


def test_a_pool_has_a_thread_for_each_core_that_the_process_may_use(output, headers, tmp_path):
    (tmp_path / "main.c").write_text(
        """#include <stdio.h>
        #include "m_threads.h"
        int main(void) {
          return printf("%u", halbuild_thread_pool_size(halbuild_thread_pool_create(0))) < 0;
        }"""
    )
    output("cc", "-pthread", "-I", headers, tmp_path / "main.c", "-o", tmp_path / "main")
    cores = os.sched_getaffinity(0)
    assert output(tmp_path / "main") == str(len(cores))
    assert output("taskset", "--cpu-list", str(min(cores)), tmp_path / "main") == "1"
