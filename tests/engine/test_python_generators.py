"""Sources that a Python function makes, in the workers."""

import re
from importlib.machinery import EXTENSION_SUFFIXES

import numpy as np
import pytest
from project import kernel
from python_generator import GENERATE, factors_are

from halbuild import runtime
from halbuild.errors import KernelError

TRACE = kernel(
    "rayQueryEXT query; y[i] = @ + float(rayQueryProceedEXT(query));",
    before="#extension GL_EXT_ray_query : require",
).replace("450", "460")


def test_the_axes_are_the_parameters_unless_others_are_given(project, generator):
    generator("given['n'] * 11")
    assert factors_are(project, 11, 22, 33)
    assert project.build().did_nothing
    project.edit("halbuild.yaml", "gen.py:expand", "gen.py:expand, parameters: {n: 7}")
    assert len(project.build().stage("materialize")) == 1
    assert factors_are(project, 77, 77, 77)


def test_parameters_keep_their_types(project, generator):
    generator("2", body="open('given', 'w').write(repr((text.path, given)))")
    project.spec(
        """
        executables:
          k:
            source: k.comp.in
            matrix: {n: [4], version: ["1.10"], fast: [no], name: [half]}
            generate:
              python: gen.py:expand
              parameters:
                plain: [1, -2.5, 1e3, 0x10, true, no, null, word, 007, a b]
                quoted: ["1", 'true', "it's \\"so\\"\\n", "float[2]{a}"]
                filled: ["{n}", "{version}", "{fast}", "{name:upper}", "{n}{n}", "{source}"]
                nested: {z: {3: [{on: "{n}"}]}, a: []}
                "for_{name}": "{target}"
        """
    )
    project.build()
    expected = {
        "filled": [4, "1.10", False, "HALF", "44", "k.comp.in"],
        "for_half": "vk",
        "nested": {"z": {3: [{"on": 4}]}, "a": []},
        "plain": [1, -2.5, 1000.0, 16, True, False, None, "word", "007", "a b"],
        "quoted": ["1", "true", 'it\'s "so"\n', "float[2]{a}"],
    }
    assert (project / "given").read_text() == repr(("k.comp.in", expected))


def test_every_variant_runs_in_one_process_and_starts_from_fresh_state(project, generator):
    log = "print(os.getpid(), file=open('log', 'a')); calls.append(1); given['own'].append(1)"
    generator("len(calls) + len(given['own']) + given['n']", before="calls = []", body=log)
    project.edit("halbuild.yaml", "py:expand", "py:expand, parameters: {n: '{n}', own: []}")
    assert factors_are(project, 3, 4, 5)
    processes = (project / "log").read_text().split()
    assert (len(processes), len(set(processes))) == (3, 1)
    assert project.build().did_nothing


def test_its_environment_and_the_order_of_sets_are_fixed(project, generator, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    check = "assert 'SECRET' not in os.environ and not sys.flags.hash_randomization"
    generator("int(os.environ['GAIN']) * __debug__", body=check)
    project.edit("halbuild.yaml", "gen.py:expand", "gen.py:expand, env: {GAIN: '{n}5'}")
    assert factors_are(project, 15, 25, 35)


def test_what_it_prints_is_one_warning_and_what_it_changes_is_undone(project, generator):
    mess = "os.chdir('/'); os.environ['A'] = '1'; sys.stdout.close(); sys.path.clear()"
    generator("len(TEXT)", before="TEXT = open('k.comp.in').read(5); print('hello')", body=mess)
    assert project.build().err.count("warning: gen.py:expand said:\nhello") == 1
    assert factors_are(project, 5, 5, 5)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("sys.exit('no')", "gen.py:4: error: gen.py:expand raised SystemExit: no"),
        ("print('so far'); 1 / 0", "ZeroDivisionError: division by zero\nso far"),
        ("return", "gen.py:expand returned None"),
        ("return chr(0xD800)", "gen.py:expand returned text that is not Unicode"),
        ("os._exit(3)", "gen.py:expand runs in the compiler's process"),
        ("__import__('ctypes').string_at(0)", 'gen.py", line 4 in expand'),
        ("open('t').read(); open('t', 'a').write('x')", "t: error: the file changed while"),
    ],
)
def test_a_function_that_goes_wrong_costs_one_task(project, generator, fault, expected):
    generator("given['n']", body=f"if given['n'] == 2: {fault}")
    project.write("t", "")
    outcome = project.build("-k", status=1)
    assert outcome.failed == ["materialize:m/k2/vk"]
    assert outcome.stage("translate") == ["k1/vk", "k3/vk"]
    assert expected in outcome.err


@pytest.mark.parametrize(
    ("helper", "expected"),
    [
        (
            "import json\ndef f(text): json.loads('{')",
            "lib/h.py:2: error: gen.py:expand raised json.decoder.JSONDecodeError",
        ),
        ("\ndef f(text) pass", "lib/h.py:2:13: error: gen.py:expand raised SyntaxError"),
        (
            "def f(text): exec(compile('\\n\\nTYPO', text.path, 'exec'))",
            "k.comp.in:3: error: gen.py:expand raised NameError",
        ),
    ],
)
def test_an_exception_is_shown_once_at_the_users_line(project, generator, helper, expected):
    generator("3", before="from lib import h", body="h.f(text)")
    project.write("lib/h.py", helper.encode())
    error = project.error("-k")
    assert error.startswith(expected) and error.count("error:") == 1
    assert re.search(r"hint: called from .*gen.py:\d", error)
    project.write("lib/h.py", "def f(text): pass")
    assert factors_are(project, 3)


def test_a_native_module_that_is_not_installed_is_refused(project, generator):
    generator("3", before="import fast")
    project.write(f"fast{EXTENSION_SUFFIXES[0]}", "")
    assert "gen.py:2: error: gen.py:expand raised ImportError: 'fast' is native" in project.error()


def test_files_as_editors_save_them(project):
    function = "# \xe9\r\ndef expand(text):\r\n    return text.replace('@\\n', '3.0\\n')\r\n"
    project.write("m\xe9 s/gen.py", function.encode("utf-8-sig"))
    template = kernel("y[i] *= @\n; // caf\xe9").replace("\n", "\r\n")
    project.write("k.comp.in", b"\xef\xbb\xbf" + template.encode("latin-1"))
    project.spec(f"executables: {{k1: {{{GENERATE.replace('gen.py', 'mé s/gen.py')}}}}}")
    assert factors_are(project, 3)


@pytest.fixture
def with_includes(project, generator):
    generator("given['n'] * 11", body="text = text.replace('GAP', '\\n\\n\\n')")
    project.edit("halbuild.yaml", "gen.py:expand", "gen.py:expand, includes: '*.glslh'")
    project.write("k.comp.in", kernel("y[i] *= inner();", before='#include "lib/outer.glslh"'))
    project.write("lib/outer.glslh", 'GAP\n#include "plain.h"\n')
    project.write("lib/plain.h", '#define GAP 0\n#include "inner.glslh"\n')
    project.write("lib/inner.glslh", "GAP\nfloat inner() {\n  return @;\n}\n")


def test_includes_go_through_the_function_with_the_variants_parameters(project, with_includes):
    assert factors_are(project, 11, 22, 33)
    project.edit("lib/inner.glslh", "@", "1@")
    assert factors_are(project, 111, 122, 133)


def test_an_error_in_a_generated_include_is_shown_once_at_its_line(project, with_includes):
    project.edit("lib/inner.glslh", "@", "typo * @")
    error = project.error("-k")
    assert error.startswith("lib/inner.glslh:3: error: 'typo'") and error.count("'typo'") == 1


@pytest.mark.parametrize(
    "generate", ["{python: gen.py:expand}", "[sed, -e, 's/@/{n}.0/', -e, '2a\\\\', '{source}']"]
)
@pytest.mark.parametrize(
    ("body", "column"), [("y[i] = typo[i] * @;", ""), ("typo++;\ny[i] = @;", ":3")]
)
def test_an_error_in_generated_text_is_shown_once_in_its_template(
    project, generator, generate, body, column
):
    generator("given['n']", body="text = '\\n' * given['n'] + text")
    project.edit("halbuild.yaml", "{python: gen.py:expand}", generate)
    project.write("k.comp.in", kernel(body))
    error = project.error("-k")
    assert error.startswith(f"k.comp.in:10{column}: error: 'typo' : undeclared")
    assert error.count("error:") == 1 and "in 3 variants" in error
    path, line = re.search(r"generated as (.*?):(\d+)", error).groups()
    assert "typo" in (project / path).read_text().split("\n")[int(line) - 1]


def test_an_error_in_a_line_that_no_template_has_names_the_template(project, generator):
    generator("3", body="text += '\\n' * given['n'] + 'int zz = qq;'")
    error = project.error("-k")
    assert error.startswith("k.comp.in: error: 'qq'") and error.count("'qq' : undeclared") == 1


def test_a_later_stages_error_and_a_skipped_variant_name_the_template(project, generator):
    generator("given['n']", body="text = '\\n' * given['n'] + text")
    project.write("k.comp.in", TRACE)
    project.edit("halbuild.yaml", "vulkan-spirv", "cuda, arch: sm_80")
    error = project.error("-k")
    assert error.startswith("k.comp.in:10: error:") and error.count("error:") == 1
    project.edit("halbuild.yaml", "sm_80", "sm_80, unsupported: skip")
    (group,) = project.build().skipped
    assert [(each["file"], each["line"]) for each in group["variants"]] == [("k.comp.in", None)] * 3


def test_a_checked_kernels_error_names_the_template(project, generator):
    generator("3", body="text = '\\n' + text")
    project.write("k.comp.in", kernel("y[i + 9] = @;"))
    project.spec(f"executables: {{k: {{{GENERATE}}}}}", "{cpu: {backend: llvm-cpu, checked: true}}")
    project.build()
    with runtime.load("build/m.halpkg", "local") as module, pytest.raises(KernelError) as raised:
        module.dispatch("k", workload=[1], bindings=[np.zeros(1, "f4")] * 2, push={"n": 1})
    assert str(raised.value).startswith("k.comp.in (generated):11: error: out of bounds")


def test_the_generated_text_is_dumped(project, generator):
    generator("given['n']")
    project.build("--dump-intermediates")
    assert b"y[i] *= 2.0;" in project.files()["intermediates/m_k2_vk.materialize.generated.comp"]


@pytest.mark.parametrize(
    ("keys", "message", "status"),
    [
        ("{python: gen.py}", "expected FILE.py:FUNCTION, found 'gen.py'", 2),
        ("{python: gne.py:expand}", "did you mean 'gen.py'?", 2),
        ("gen.py:expand", "write {python: gen.py:expand}", 2),
        ("{python: gen.py:expand, command: [cat]}", "either a `command` or a `python`", 2),
        ("{command: [cat], parameters: {a: 1}}", "`parameters` is for a `python` function", 2),
        ("{inputs: [gen.py]}", "the key 'command' is missing", 2),
        ("{python: gen.py:expand, includes: a}, language: c", "not those of c", 2),
        ("{python: gen.py:expnad}", "did you mean 'expand'?", 1),
    ],
)
def test_a_bad_generator_is_an_error_in_the_spec(project, generator, keys, message, status):
    generator("3")
    project.edit("halbuild.yaml", "{python: gen.py:expand}", keys)
    error = project.error(status=status)
    assert error.startswith("halbuild.yaml:1:") and message in error
