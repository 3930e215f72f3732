"""Each rule for merging variants and for filling buckets."""

import networkx
import pytest
from project import kernel

import halbuild

INT64 = "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require"
TIERS = "{big: {backend: vulkan-spirv}, small: {backend: vulkan-spirv, features: [Int64]}}"


@pytest.fixture(autouse=True)
def sources(project):
    project.write("plain.comp", kernel("y[i] += K;", before="#ifndef K\n#define K 1\n#endif"))
    project.write("wide.comp", kernel("y[i] = float(int64_t(x[i]) << 33);", before=INT64))


def test_variants_that_differ_only_in_unused_features_become_one(project):
    project.spec("executables: {a: plain.comp}", TIERS)
    assert len(project.build().stage("translate")) == 1
    assert project.buckets() == {"a": [(["big", "small"], ["a"])]}
    assert project.variant("a")["requires"] == ["Shader"]
    assert {"binaries/m_a_big.spv", "binaries/m_a_small.spv"} < project.files().keys()


@pytest.mark.parametrize(
    "difference", ["defines: {K: 2}", "env: vulkan1.2", "condition: {subgroup_size: [32]}"]
)
def test_other_differences_keep_variants_apart_in_order_of_preference(project, difference):
    targets = f"{{z: {{backend: vulkan-spirv, {difference}}}, a: {{backend: vulkan-spirv}}}}"
    project.spec("executables: {k: plain.comp}", targets)
    project.build()
    assert project.buckets() == {"k": [(["z"], ["k"]), (["a"], ["k"])]}


def test_executables_with_equal_needs_share_one_bucket_but_not_a_file(project):
    project.spec("executables: {b: plain.comp, a: {source: plain.comp, defines: {K: 2}}}")
    assert project.build().stage("link") == ["m_linked_spirv/vk"]
    assert project.buckets() == {"m_linked_spirv": [(["vk"], ["a", "b"])]}
    exports = project.variant("a")["exports"]
    assert [(e["ordinal"], e["entry_point"], e["binary"]) for e in exports] == [
        (0, "main", "binaries/m_a_vk.spv"),
        (1, "main", "binaries/m_b_vk.spv"),
    ]


def test_other_requirements_or_targets_make_other_buckets_whatever_the_spec_order(project):
    lines = [
        "a: plain.comp",
        "b: plain.comp",
        "c: wide.comp",
        "d: wide.comp",
        "e: {source: plain.comp, targets: [big]}",
        "f: {source: plain.comp, targets: [big]}",
        "alone: {source: wide.comp, targets: [small]}",
    ]
    project.spec(f"executables: {{{', '.join(lines)}}}", TIERS)
    project.build()
    assert project.buckets() == {
        "alone": [(["small"], ["alone"])],
        "m_linked_spirv_0": [(["big"], ["e", "f"])],
        "m_linked_spirv_1": [(["big", "small"], ["c", "d"])],
        "m_linked_spirv_2": [(["big", "small"], ["a", "b"])],
    }
    project.spec(f"executables: {{{', '.join(reversed(lines))}}}", TIERS)
    assert project.build().did_nothing


@pytest.mark.parametrize(("key", "flags"), [("link: false", []), ("", ["--no-link"])])
def test_linking_can_be_skipped(project, key, flags):
    project.spec(f"executables: {{a: plain.comp, b: plain.comp}}\n{key}")
    assert project.build(*flags).stage("link") == []
    assert project.buckets() == {"a": [(["vk"], ["a"])], "b": [(["vk"], ["b"])]}


def test_variants_for_one_device_must_have_the_same_exports(project):
    rule = "when: [{match: {target: small}, exports: [other]}]"
    project.spec(f"executables: {{a: {{source: plain.comp, {rule}}}}}", TIERS)
    assert "'a' exports a for 'big' but other for 'small'" in project.error(status=2)


def test_the_graph_function_gives_the_tasks_that_a_build_runs(project):
    project.write("a.comp", kernel())
    project.write("b.comp", kernel("y[i] = x[i];"))
    project.spec("executables: {a: a.comp, b: b.comp}")
    graph = halbuild.graph("halbuild.yaml")
    assert not (project / "build").exists()
    assert networkx.is_directed_acyclic_graph(graph)
    outcome = project.build()
    assert set(graph) == set(halbuild.graph()) == {*outcome.ran, *outcome.cached}
    attributes = {"stage": "translate", "module": "m", "executable": "a", "target": "vk"}
    assert graph.nodes["translate:m/a/vk"].items() >= attributes.items()
    after = {"link:m/m_linked_spirv/vk", "serialize:m/m_linked_spirv/vk", "package:m"}
    assert networkx.descendants(graph, "translate:m/a/vk") == after
    assert "serialize:m/a/vk" in halbuild.graph(link=False)
