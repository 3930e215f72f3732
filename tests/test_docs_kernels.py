"""The examples in the manual's pages on kernels work as written."""

import json
import re
from pathlib import Path

import msgspec
import pytest
from project import kernel

from halbuild.errors import KernelError
from halbuild.package.manifest import Manifest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    found = re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S)
    return [block for own, block in found if own == language]


def test_a_checked_target_gives_the_error_that_the_manual_shows(project):
    page = "how-to/debugging.md"
    project.write("reverse.comp", blocks(page, "glsl")[0])
    project.write("mirror.yaml", blocks(page, "yaml")[0])
    project.build("mirror.yaml")
    with pytest.raises(KernelError) as raised:
        exec(blocks(page, "python")[0], {})
    assert str(raised.value) == blocks(page, "")[0].rstrip()


def test_one_shader_builds_for_the_manuals_cpu_and_cuda_targets(project):
    project.write("halbuild.yaml", blocks("reference/lowering.md", "yaml")[0])
    project.write("softmax.comp", kernel("y[i] = exp(x[i]);"))
    assert project.build().stage("translate") == ["softmax/avx2", "softmax/sm80"]


def test_the_manuals_cuda_targets_have_the_architectures_that_it_says(project):
    project.spec(blocks("reference/cuda.md", "yaml")[0] + "executables: {k: k.comp}", "")
    project.write("k.comp", kernel())
    project.build()
    found = [project.variant("k", target)["architecture"] for target in ("hopper", "any")]
    assert found == ["sm_90", "sm_75"]


def test_the_manuals_register_shifts_give_the_binding_that_it_says(project):
    project.spec(blocks("reference/hlsl.md", "yaml")[0], "")
    project.write(
        "scan.hlsl",
        "RWStructuredBuffer<uint> y : register(u1);\n"
        "[numthreads(8, 1, 1)] void CSMain(uint i : SV_DispatchThreadID) { y[i] = i; }\n",
    )
    project.build()
    assert [each["ordinal"] for each in project.export("scan")["layout"]["bindings"]] == [33]


def test_the_manuals_subgroup_size_becomes_a_condition(project):
    project.spec(blocks("reference/needs.md", "yaml")[0], "")
    project.write("reduce.comp", kernel())
    project.build()
    assert project.variant("reduce")["condition"]["subgroup_size"] == [32]


def test_the_manuals_manifest_has_the_fields_that_a_build_writes(project):
    def paths(data):
        if isinstance(data, list):
            return {path for item in data for path in paths(item)}
        items = data.items() if isinstance(data, dict) else ()
        return {(key, *rest) for key, value in items for rest in {(), *paths(value)}}

    (shown,) = blocks("reference/package.md", "json")
    msgspec.json.decode(shown, type=Manifest)
    project.spec("executables: {saxpy: {source: k.comp, metadata: {op: saxpy}}}")
    project.write("k.comp", kernel())
    project.build()
    assert paths(json.loads(shown)) == paths(project.manifest())


def test_the_manuals_ir_is_what_the_printer_writes():
    (shown,) = blocks("internals/lowering.md", "")
    snapshots = (path.read_text("utf-8") for path in ROOT.glob("tests/lowering/snapshots/*.ir"))
    assert shown.split() in [text.split() for text in snapshots]
