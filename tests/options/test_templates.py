"""Sources that are Jinja templates, and the files of `render`."""

import tracemalloc

import numpy as np
import pytest
from jinja2 import Template
from project import kernel

from halbuild import runtime
from halbuild.errors import KernelError
from halbuild.templates.sandbox import Sandbox
from halbuild.toolchain.tools import CLANG

SPEC = """
options: {fast: "no", unused: a}
include_dirs: [lib]
executables:
  "k{n}":
    source: src/k.comp.j2
    matrix: {n: [2, 3]}
    vars: {step: "{n}.0"}
"""
BODY = """{% import "ops.j2" as ops %}
  {% for k in range(n * 2) %}
  {{ ops.add(step) }}
  {% endfor %}
  {% if fast %}y[i] = 0.0;{% endif %}
  {% include "end.j2" %}"""
OPS = "{# é #}\n{% macro add(what) %}\n  y[i] += {{ what }};\n{% endmacro %}\n"
CPU = "{cpu: {backend: llvm-cpu}}"


@pytest.fixture
def templated(project):
    project.spec(SPEC)
    project.write("src/k.comp.j2", kernel(BODY))
    project.write("lib/ops.j2", ("\ufeff" + OPS.replace("\n", "\r\n")).encode())
    project.write("lib/end.j2", "// the end\ny[i] += 1.0;\n")
    return project


def run(project, name, size=1):
    x, y = np.zeros(size, "f4"), np.zeros(size, "f4")
    with runtime.load(project / "build/m.halpkg", "local") as module:
        module.dispatch(name, workload=(1,), bindings=[x, y], push={"n": 1})
    return y[0]


def test_a_template_sees_axes_as_numbers_and_switches_as_truths(templated):
    templated.spec(SPEC, CPU)
    templated.build()
    assert (run(templated, "k2"), run(templated, "k3")) == (9, 19)
    templated.build("--set", "fast=yes")
    assert run(templated, "k3") == 1


def test_a_variant_is_compiled_again_only_if_its_text_changes(templated):
    templated.build()
    assert templated.build("--set", "unused=b").stage("materialize") == []
    templated.edit("lib/end.j2", "1.0", "{{ 1 if n == 2 else 5 }}.0")
    assert templated.build().stage("materialize") == ["k3/vk"]
    templated.write("src/end.j2", "y[i] += 7.0;")  # It hides the one in lib/.
    assert "src/end.j2 has appeared" in templated.run("explain").out
    assert templated.build().stage("translate") == ["k2/vk", "k3/vk"]
    assert templated.build("--verify").did_nothing


def test_a_missing_include_that_is_ignored_is_an_input(templated):
    templated.write("lib/end.j2", '{% include ["a.j2", "b.j2"] ignore missing %}')
    templated.build()
    templated.write("lib/b.j2", "y[i] = 3.0;")
    assert templated.build().stage("translate") == ["k2/vk", "k3/vk"]


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("lib/ops.j2", "y[i]", "z[i]", "lib/ops.j2:3:3: error: 'z' : undeclared identifier"),
        ("lib/end.j2", "1.0", "oops", "lib/end.j2:2:9: error: 'oops' : undeclared identifier"),
        ("src/k.comp.j2", "\n}", "\n  w = 1;\n}", "src/k.comp.j2:16:3: error: 'w' : undeclared"),
        ("lib/ops.j2", "{{ what", "{{ waht", "lib/ops.j2:3:14: error: 'waht' is undefined"),
        ("src/k.comp.j2", "if fast", "if fsat", "k.comp.j2:14:9: error: 'fsat' is undefined"),
        ("src/k.comp.j2", "if fast", "if options.fsat", "hint: did you mean 'fast'?"),
        ("lib/end.j2", "1.0", "{{ [1, nope] }}", "lib/end.j2:2:16: error: 'nope' is undefined"),
        ("lib/end.j2", "1.0", "{{ [axes] | join(attribute='m') }}", "error: 'm' is undefined"),
        ("lib/end.j2", "1.0", "{% break %}", "lib/end.j2: error: 'break' outside loop\n"),
        ("lib/end.j2", "1.0", "{# a\n#}1.0 +\n{{- '' -}}\n oops", "lib/end.j2:5:2: error: 'oops'"),
        ("lib/end.j2", "1.0", "{% endfor %}", "lib/end.j2:2: error: Encountered unknown tag"),
        ("lib/end.j2", "1.0", "{{ n // 0 }}", "lib/end.j2:2: error: integer division"),
        ("lib/end.j2", "1.0", "{{ fail('too odd') }}", "lib/end.j2:2: error: too odd"),
        ("src/k.comp.j2", "end.j2", "ned.j2", "k.comp.j2:15: error: there is no template 'ned.j2'"),
    ],
)
def test_a_mistake_is_shown_once_at_the_templates_line(templated, file, old, new, said):
    templated.edit(file, old, new)
    failed = templated.build("-k", status=1)
    assert failed.err.count(said) == 1, failed.err
    assert all(len(each["tasks"]) == 2 and "@" not in each["file"] for each in failed.diagnostics)


def test_a_checked_kernels_mistake_and_a_listing_name_the_templates_line(templated):
    templated.spec(SPEC, "{cpu: {backend: llvm-cpu, checked: true}}")
    templated.edit("lib/end.j2", "y[i]", "y[i + 9]")
    templated.build()
    with pytest.raises(KernelError, match=r"lib/end\.j2:2"):
        run(templated, "k2")
    shown = templated.run("show", "k2", "--stage", "materialize", "--source")
    assert "lib/ops.j2:3: y[i] += {{ what }};" in shown.out


def test_slang_can_be_a_template(project):
    project.spec("executables: {k: {source: k.slang.j2, vars: {v: 4}}}")
    head = "{% for _ in range(v) %}\n{% endfor %}RWStructuredBuffer<float> y;\n"
    body = '[shader("compute")] [numthreads({{ v }}, 1, 1)]\nvoid main() { y[0] = 1; }\n'
    project.write("k.slang.j2", head + body)
    project.build()
    assert project.export("k")["workgroup_size"] == [4, 1, 1]
    project.edit("k.slang.j2", "= 1", "= oops")
    assert "k.slang.j2:4:22: error" in project.error()


def test_c_can_be_a_template_that_stands_in_for_another(project):
    project.spec("executables: {k: {source: {cpu: k.c.j2, default: k.comp.j2}, vars: {v: 4}}}", CPU)
    project.write("k.comp.j2", kernel(size="local_size_x = {{ v }}"))
    project.write("k.c.j2", "{% for _ in range(v) %}\n\n{% endfor %}\nint f = oops;\n")
    assert "k.c.j2:4:9: error: use of undeclared identifier 'oops'" in project.error()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{% include '../../outside.j2' %}", "outside the folders that a template may read"),
        ("{% include 'end.j2' %}", "nested too deeply"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "turns"),
        ("{% for a in range(10**9) %}{% endfor %}", "a range of over 100,000 numbers"),
        ("{{ range(10**30, 0, -1) | first }}", "a range of over 100,000 numbers"),
        ("{% for a in range(9999) %}{{ 'x' * 99999 }}{% endfor %}", "over 32,000,000 characters"),
        ("{{ 'x' * 10**12 }}", "over 32,000,000 characters"),
        ("{{ 'x' | center(10**12) }}", "over 32,000,000 characters"),
        ("{{ '%99999999999d' | format(1) }}", "over 32,000,000 characters"),
        ("{{ '{:99999999999}'.format(1) }}", "over 32,000,000 characters"),
        ("{% macro f(s) %}{{ f(s ~ s) }}{% endmacro %}{{ f('x') }}", "over 32,000,000"),
        ("{% set a = [1] * 2**24 %}{% do a.extend(a) %}", "over 32,000,000"),
        ("{{ 9 ** (9 ** 9) }}", "over 4,096 bits"),
        ("{{ [1] | random }}", "No filter named 'random'"),
        ("{{ [1] | map('abs') }}", "a generator cannot be printed"),
    ],
)
def test_a_template_beyond_its_sandbox_or_its_limits_is_refused(templated, text, said):
    (templated.root.parent / "outside.j2").write_text("")
    templated.write("lib/end.j2", text)
    error = templated.error("--only", "k2")
    assert "lib/end.j2:1: error: " in error
    assert said in error


def test_a_long_loop_takes_little_memory_beyond_its_text():
    text = "{% for i in range(100) %}{% for j in range(100) %}a[{{ i }}] = b[{{ j }}];"
    sandbox = Sandbox()
    code = sandbox.compile(sandbox.instrumented(text + "{% endfor %}" * 2, "t.j2"))
    tracemalloc.start()
    rendered = Template.from_code(sandbox, code, sandbox.globals).render()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rendered.endswith("a[99] = b[98];a[99] = b[99];")
    assert peak < 20 * len(rendered)


def test_a_mistake_in_the_middle_of_a_line_belongs_to_the_macro_that_wrote_it(templated):
    templated.write("lib/ops.j2", "{% macro add(what) -%}\n  oops\n{%- endmacro %}")
    templated.edit("src/k.comp.j2", "{{ ops.add(step) }}", "y[i] += {{ ops.add(step) }} * 2.0;")
    assert "lib/ops.j2:2:3: error: 'oops'" in templated.error()
    templated.edit("lib/ops.j2", "oops", "1.0")
    templated.edit("src/k.comp.j2", "* 2.0", "* late")
    assert "src/k.comp.j2:12:33: error: 'late'" in templated.error()


def test_values_mean_the_same_to_templates_and_to_c(project):
    project.write("k.comp", kernel())
    project.spec("""
        options: {a: OFF, b: False, c: On, n: 16, q: q4}
        embed: c
        executables: {k: k.comp}
        render: {o.txt: o.j2}
    """)
    words = b"{% for name, value in options.items() if value and not value.startswith('q') %}"
    project.write("o.j2", words + b"{{ name }}={{ value }} {% endfor %}{{ '\xe9' | c_string }}")
    project.build()
    assert project.files("build/c")["o.txt"] == b'c=On n=16 "\\351"'
    header = (project / "build/c/m_embed.h").read_text()
    assert all(f"#define m_option_{each}\n" in header for each in ["a 0", "b 0", "c 1", "n 16"])
    project.build("--set", "a=yes", "--set", "b=ON", "--set", "c=no")
    assert project.files("build/c")["o.txt"].startswith(b"a=ON b=True n=16 ")


def test_marks_do_not_show_in_a_macros_value(templated):
    macro = "{% macro t() %} a\nb {% endmacro %}{% filter upper %}// c{% endfilter %}\n"
    test = "{% if t() | trim != 'a\\nb' or t() | length != 5 %}{{ fail('no') }}{% endif %}"
    templated.write("lib/end.j2", macro + test + "{{ ['y[i]', '1.0;'] | join('=') | indent(2) }}")
    assert templated.build().ok


LISTING = """{{ module }} {{ options.fast }}
{% for e in exports -%}
{{ e.name | c_string }} {{ e.axes.n }} {{ e.metadata.items }}
{%- for v in e.variants %} {{ v.target }} {{ v.workgroup_size[0] }}{% endfor %}
{% endfor %}"""


def test_a_rendered_file_follows_the_exports_and_goes_with_its_key(templated):
    render = "render: {list.txt: list.j2}\ndefaults: {metadata: {items: 'x{n}'}}"
    templated.spec(SPEC + render)
    templated.write("list.j2", LISTING)
    assert "render:m/list.txt" in templated.build().ran
    assert templated.files("build/c") == {"list.txt": b'm no\n"k2" 2 x2 vk 64\n"k3" 3 x3 vk 64\n'}
    written = (templated / "build/c/list.txt").stat().st_mtime_ns
    templated.edit("lib/end.j2", "1.0", "2.0")
    templated.build()
    assert (templated / "build/c/list.txt").stat().st_mtime_ns == written
    templated.edit("list.j2", "e.axes.n", "e.axes.m")
    assert "list.j2:3:" in templated.error()
    templated.spec(SPEC)
    templated.build()
    assert not (templated / "build/c").exists()


@pytest.mark.parametrize(
    ("spec", "text", "status", "said"),
    [
        ("render: {../a.c: t.j2}", "", 2, "cannot have '/'"),
        ("render: {a.c: gone.j2}", "", 2, "there is no file 'gone.j2'"),
        ("embed: c\nrender: {m_embed.h: t.j2}", "", 2, "both be written as c/m_embed.h"),
        ("render: {a.c: t.j2}", "{{ exports[0].variants[0].layout.bindngs }}", 1, "'bindings'?"),
        ("render: {a.c: t.j2}", "{{ embed(exports[0]) }}", 1, "t.j2:1: error: `embed` takes a"),
        ("render: {a.c: t.j2}", "{{ embed(exports[0].variants[0], 'a b') }}", 1, "cannot name"),
        (
            "render: {a.c: t.j2}",
            "{% for e in exports %}{{ embed(e.variants[0], 'a') }}{% endfor %}",
            1,
            "two binaries are embedded as 'a'",
        ),
    ],
)
def test_a_mistake_in_render_is_a_clear_error(templated, spec, text, status, said):
    templated.spec(SPEC + spec)
    templated.write("t.j2", text)
    assert said in templated.error(status=status)


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++"]], ids=["c", "c++"])
def test_c_gets_the_options_and_each_binary_under_its_own_name(templated, compiler):
    templated.spec(SPEC + "embed: c\nrender: {main.c: main.j2}")
    templated.write(
        "main.j2",
        """
        #include <stdio.h>
        #include "m_embed.h"
        {% for e in exports %}{{ embed(e.variants[0]) }}
        {% endfor %}
        #if m_option_fast
        int main(void) {
          printf("%s %s", m_text_of_fast, m_option_unused);
          {% for e in exports %}{% set v = e.variants[0] %}
          fwrite({{ v.symbol }}, 1, {{ v.bytes }} + 1, fopen({{ e.name | c_string }}, "wb"));
          {% endfor %}
        }
        #endif
        """,
    )
    templated.build("--set", "fast=on", "--set", 'unused=é"\\')
    made = templated.shell(*compiler, "-Wall", "-Wextra", "-pedantic", "build/c/main.c")
    assert (made.status, made.err) == (0, "")
    assert templated.shell("./a.out").out == 'yes é"\\'
    for name in "k2", "k3":
        assert (templated / name).read_bytes() == templated.binary(name) + b"\0"


def test_embedded_binaries_compile_for_other_systems(templated):
    templated.spec(SPEC + "render: {a.c: t.j2}")
    templated.write("t.j2", "{{ embed(exports[0].variants[0], 'code') }}\n")
    templated.build()
    for triple, symbol in ("arm64-apple-macos", b"\0_code\0"), ("x86_64-windows-gnu", b"code\0"):
        flags = "-Wall", "-Werror", f"--target={triple}", "-c", "build/c/a.c"
        assert templated.shell(*CLANG.files(), *flags).err == ""
        made = (templated / "a.o").read_bytes()
        assert templated.binary("k2") in made
        assert symbol in made
