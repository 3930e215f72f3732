"""`halbuild graph`."""

import json
import re

import networkx
from project import kernel


def graph(project, *flags):
    outcome = project.run("graph", "--format", "json", *flags)
    assert outcome.status == 0, outcome.err
    return networkx.node_link_graph(json.loads(outcome.out), edges="edges")


def test_graph_has_the_tasks_of_a_build_and_its_flags_narrow_them(library):
    built = library.build()
    whole = graph(library)
    assert set(whole) == {*built.ran, *built.cached}
    assert networkx.shortest_path(whole, "materialize:m/a/old", "package:m") == [
        *(f"{stage}:m/a/old" for stage in ("materialize", "configure", "translate")),
        *(f"{stage}:m/m_linked_spirv/old" for stage in ("link", "serialize")),
        "package:m",
    ]
    assert not graph(library, "--stale")

    library.edit("c.comp", "7.0", "0.125")
    assert set(graph(library, "--stale")) == set(library.build("-n").ran)
    assert set(graph(library, "--through", "*:m/c/*")) == set(library.build("-n").ran)
    ends = graph(library, "--stage", "materialize", "--stage", "package", "--target", "old")
    assert sorted(ends.edges) == [(f"materialize:m/{name}/old", "package:m") for name in "abc"]
    states = dict(graph(library, "--by-source").nodes(data="state"))
    assert (states["source:a.comp"], states["source:c.comp"]) == ("fresh", "stale")
    for flags in (["--through", "nothing"], ["--stage", "translat"]):
        assert library.run("graph", *flags).status == 2


def test_graph_collapses_two_thousand_variants_to_a_few_nodes(project):
    project.write("k.comp", kernel())
    project.spec(
        f"executables: {{'k{{n}}': {{source: k.comp, matrix: {{n: {list(range(2000))}}}}}}}"
    )
    collapsed = graph(project, "--collapse")
    assert [(id, collapsed.nodes[id]["tasks"]) for id in networkx.topological_sort(collapsed)] == [
        *((f"{stage}:m/*/vk", 2000) for stage in ("materialize", "configure", "translate")),
        *((f"{stage}:m/*/vk", 1) for stage in ("link", "serialize")),
        ("package:m", 1),
    ]


def test_graph_escapes_names_for_dot_and_mermaid(project):
    project.write("k.comp", kernel())
    project.spec("""executables: {'a"] --> <b>&lt;': k.comp}""")
    flags = "--compile-to", "configure", "--no-cache"  # Another test may have cached this kernel.
    dot = project.run("graph", *flags).out
    assert r'"materialize:m/a\"] --> <b>&lt;/vk" -> "configure:m/a\"] --> <b>&lt;/vk";' in dot
    assert r'[label="configure\nm/a\"] --> <b>&amp;lt;/vk"' in dot
    mermaid = project.run("graph", "--format", "mermaid", *flags).out.splitlines()
    label = re.fullmatch(r'  n1\["configure<br>([^"<>&\]]*)"\]:::stale', mermaid[2])[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == 'm/a"] --> <b>&lt;/vk'
    assert mermaid[3] == "  n0 --> n1"
