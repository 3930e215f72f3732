"""`optimize` as a list of spirv-opt's passes."""

import pytest
from project import kernel

from halbuild.toolchain import spirv_tools

SOURCE = kernel(
    "mediump float v = x[i]; y[i] = v * v * N;", before="layout(constant_id = 0) const int N = 2;"
)


def test_only_the_listed_passes_run_and_only_for_vulkan(project):
    project.write("k.comp", SOURCE)
    project.spec(
        """
        defaults: {source: k.comp}
        executables:
          usual: {}
          empty: {optimize: []}
          none: {optimize: none}
          "own_{p}":
            optimize: ["--{p}", --eliminate-dead-code-aggressive]
            matrix: {p: [ssa-rewrite]}
        link: false
        """,
        "{vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu}}",
    )
    project.build()
    own = spirv_tools.disassemble(project.binary("own_ssa-rewrite", "vk"))
    # -O would merge the two returns, and drop the names.
    assert (own.count("OpReturn"), " Function\n" in own, "OpName" in own) == (2, False, True)
    assert project.binary("empty", "vk") == project.binary("none", "vk")
    project.edit("halbuild.yaml", "dead-code-aggressive", "dead-const")
    assert project.build().stage("translate") == ["own_ssa-rewrite/vk"]


@pytest.mark.parametrize(
    ("passes", "status", "message"),
    [
        ("[--ccp, merge-return]", 2, "halbuild.yaml:1:53: error: 'merge-return' is not a pass"),
        ("[-Oconfig=passes.txt]", 2, "'-Oconfig=passes.txt' is not a pass"),
        ("--ccp", 2, "expected one of performance, size, none or a list"),
        (
            "[--merge-returns]",
            1,
            "halbuild.yaml:1:35: error: spirv-opt has no pass '--merge-returns'",
        ),
        ("[--freeze-spec-const]", 1, "set them with `specialize`"),
        ('["--switch-descriptorset=0:1"]', 1, "it now has 1 storage at binding 0 of set 1"),
        ("[--convert-relaxed-to-half]", 1, "it now has the capability Float16"),
    ],
)
def test_a_bad_list_of_passes_is_a_clear_error(project, passes, status, message):
    project.write("k.comp", SOURCE)
    project.spec(f"executables: {{k: {{source: k.comp, optimize: {passes}}}}}")
    assert message in project.error(status=status)
