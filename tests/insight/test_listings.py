"""`halbuild show` and `halbuild diff`."""

import json
import re

import pytest
from project import kernel

from halbuild.insight.compare import unified


def printed(project, *words):
    outcome = project.run(*words, "-j", "1")
    assert outcome.status == 0, outcome.err
    return outcome.out


def changed(diff):
    """The lines that were taken out, and those put in."""
    lines = diff.splitlines()[2:]
    return [[line[1:].strip() for line in lines if line[0] == sign] for sign in "-+"]


def test_show_prints_the_dumps_and_leaves_the_folder_alone(everywhere):
    everywhere.build("--dump-intermediates")
    everywhere.build("--dump-intermediates")
    files = [path for path in (everywhere / "build").rglob("*") if path.is_file()]
    before = {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}
    for target, flags, dump in [
        ("vk", [], "scale_vk.translate.spvasm"),
        ("cuda", [], "scale_gpu.translate.ptx"),
        ("cpu", [], "scale_cpu.translate.ll"),
        ("cpu", ["--as", "s"], "scale_cpu.translate.s"),
        ("cpu", ["--stage", "configure", "--as", "layout"], "scale_cpu.configure.layout.json"),
        ("vk", ["--stage", "materialize", "--as", "glsl"], "scale_vk.materialize.glsl"),
        ("cpu", ["--stage", "link"], "linked_cpu_cpu.link.ll"),
    ]:
        words = "show", "halbuild.yaml", "scale", "--target", target, *flags
        text = (everywhere / f"build/intermediates/m_{dump}").read_text()
        assert printed(everywhere, *words) == text
        coloured = printed(everywhere, *words, "--color", "always")
        assert coloured != text == re.sub(r"\x1b\[[\d;]*m", "", coloured)
    files = [path for path in (everywhere / "build").rglob("*") if path.is_file()]
    assert before == {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files}


def test_show_builds_only_the_executable_that_it_shows(library):
    library.write("b.comp", "broken")
    library.edit("halbuild.yaml", "  c:", '  "!c[1]":')
    assert "%float 7" in printed(library, "show", "!c[1]", "--target", "old", "--no-cache")
    assert not (library / "build").exists()
    failed = library.run("show", "m/b", "--target", "old")
    assert (failed.status, failed.out) == (1, "") and "b.comp: error" in failed.err


def test_show_and_diff_with_keep_going_hide_only_the_errors_of_other_executables(library):
    library.write("b.comp", "broken")
    assert printed(library, "show", "a", "--target=old", "--stage=serialize", "-k")
    for words in "show b --stage translate", "show b --stage link", "diff b --target new":
        failed = library.run(*words.split(), "--target=old", "-k")
        assert (failed.status, failed.out) == (1, "") and "b.comp: error" in failed.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("show aa --target old", "no executable 'aa'\n  hint: did you mean 'a'?"),
        ("show a", "several targets\n  hint: choose with --target: new, old"),
        ("show a --target olde", "not built for a target 'olde'\n  hint: did you mean 'old'?"),
        ("show a --target old --as ptx", "no intermediate 'ptx'\n  hint: translate:m/a/old has"),
        ("show a --target old --stage link --no-link", "passes through no link task"),
        ("show a old", "expected one executable, found 'a' and 'old'"),
        ("show halbuild.yaml m/a old configure", "`m/a --target old --stage configure`"),
        ("show halbuild.yaml", "name the executable"),
        ("show halbild.yaml a", "there is no spec at halbild.yaml"),
        ("diff a old new", "`a --target old --target new`"),
        ("diff a --target old", "give --target twice"),
        ("diff a --target old --target new --previous", "give --target twice"),
        ("diff --target old --target new", "name the executable"),
        ("diff a --target old --previous", "nothing has been built in build"),
        ("diff a --target old --previous --stage link", "--previous takes the stages"),
    ],
)
def test_show_and_diff_explain_bad_usage(library, words, said):
    outcome = library.run(*words.split())
    assert outcome.status == 2 and said in outcome.err


def test_diff_compares_targets_and_stages(library):
    diff = printed(library, "diff", "halbuild.yaml", "a", "--target", "new", "--target", "old")
    assert diff.startswith("--- translate:m/a/new\n+++ translate:m/a/old\n")
    assert [lines[0] for lines in changed(diff)] == ["; Version: 1.6", "; Version: 1.3"]
    bare = printed(library, "diff", "a", "--target", "new", "--target", "old", "-U", "0")
    assert not any(line.startswith(" ") for line in bare.splitlines())
    stages = "diff", "a", "--target", "old", "--stage"
    removed, _ = changed(printed(library, *stages, "configure", "--stage", "translate"))
    assert 'OpName %i "i"' in removed
    same = library.run(*stages, "materialize", "--stage", "configure")
    assert (same.out, same.err) == ("", "halbuild: no difference in the spvasm\n")


def test_diff_shows_what_the_last_build_changed_even_if_that_build_wrote_no_dumps(everywhere):
    everywhere.write("other.comp", kernel())
    everywhere.edit("halbuild.yaml", "twin: scale.comp", "twin: other.comp")
    everywhere.build()
    assert "not been built twice" in everywhere.run("diff", "twin", "--target=vk", "--previous").err
    everywhere.edit("scale.comp", "3.0", "5.0")
    everywhere.build()
    assert everywhere.build().did_nothing
    everywhere.edit("scale.comp", "5.0", "9.0")  # which no build has seen

    summary = [line.split() for line in printed(everywhere, "diff", "--previous").splitlines()]
    assert [words[0] for words in summary] == ["m/scale/vk", "m/scale/cpu", "m/scale/gpu"]
    assert summary[0][1:] == [f"{len(everywhere.binary('scale', 'vk')):,}", "bytes", "+0"]
    for target, three, five in [
        ("vk", "float_3", "float_5"),
        ("cpu", "3.0", "5.0"),
        ("gpu", "0f40400000", "0f40A00000"),
    ]:
        old, new = changed(printed(everywhere, "diff", "scale", "--target", target, "--previous"))
        assert old and all(three in line for line in old)
        assert new and all(five in line for line in new)
        assert not printed(everywhere, "diff", "twin", "--target", target, "--previous")

    everywhere.edit("other.comp", "64", "32")
    everywhere.build()
    words = "diff", "twin", "--target=vk", "--previous", "--stage=configure", "--as=layout"
    assert [json.loads(side[0][:-1]) for side in changed(printed(everywhere, *words))] == [64, 32]
    lost = everywhere.run(*words, "--no-cache")
    assert lost.status == 1 and "does not hold" in lost.err


def test_diff_ignores_renumbered_values_but_not_swapped_operands():
    def diff(new, exact=False):
        old = "%1 = OpLoad %a\n%2 = OpLoad %b\n%3 = OpFSub %1 %2\nOpStore %c %3\n"
        return changed("\n".join(unified([old, new], "ab", "spvasm", context=1, exact=exact)))

    shifted = "%1 = OpUndef\n%2 = OpLoad %a\n%3 = OpLoad %b\n%4 = OpFSub %2 %3\nOpStore %c %4\n"
    assert diff(shifted) == [[], ["%1' = OpUndef"]]
    assert len(diff(shifted, exact=True)[0]) == 4
    removed, added = diff(shifted.replace("%2 %3", "%3 %2"))
    assert (removed, added[1:]) == (["%3 = OpFSub %1 %2"], ["%3 = OpFSub %2 %1"])
