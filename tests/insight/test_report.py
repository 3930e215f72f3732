"""`halbuild report`, with real keys and clicks in headless Chromium and Firefox."""

import re
import subprocess

import pytest
from marionette import firefox
from playwright.sync_api import expect, sync_playwright
from project import COMMAND, kernel
from system_packages import installed

from halbuild.engine.folder import BuildFolder
from halbuild.tuning.outcome import Final, Outcome, Tried

MARKUP = "<img src=x onerror=document.title=1><!--<script>$x&amp;é"
HEADER = "/* A comment\n   of two lines. */\nfloat twice(float v) {\n  return v * 7.0;\n}\n"
SCALE = kernel(
    "float v = twice(x[i]);\n  y[i] = v - GAIN;",
    before='// é, 100%12 and %1\n\n\n\n#include "twice.glsl"',
)
SUBTRACTION = SCALE.split("\n").index("  y[i] = v - GAIN;") + 1
SPEC = """
module: m
targets:
  vk: {backend: vulkan-spirv}
  vk-new: {backend: vulkan-spirv, env: vulkan1.3}
  avx512: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v4}
  avx2: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v3}
executables:
  scale: {source: scale.comp, defines: {GAIN: 3.0}}
  shift: {source: scale.comp, defines: {GAIN: 5.0}, targets: [vk]}
  long: {source: {vk: long.comp, default: short.comp}, targets: [vk, vk-new]}
  noisy: {source: {vk: noisy.comp, default: longer.comp}, targets: [vk, vk-new]}
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = installed("chromium", "chromium", "fonts-dejavu-core")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The address of one report, for the tests that only look at it."""
    folder = tmp_path_factory.mktemp("sample")
    files = {
        "halbuild.yaml": SPEC,
        "twice.glsl": HEADER,
        "scale.comp": "\ufeff" + SCALE.replace("\n", "\r\n"),
        "short.comp": kernel(),
        "long.comp": kernel("y[i] = sin(y[i]) + x[i + 1];\n" * 30),
        "longer.comp": kernel("y[i] = sin(y[i]) + x[i + 1];\n" * 60),
        "noisy.comp": kernel(before="#extension GL_no_such_thing : warn"),
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    subprocess.run([*COMMAND, "report", "-j", "1"], cwd=folder, check=True, capture_output=True)
    return (folder / "build/report.html").as_uri()


@pytest.fixture
def page(browser):
    """It may ask for no file but the report, and raise no error."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on(
        "request", lambda request: "/build/report.html" in request.url or faults.append(request)
    )
    yield page
    page.close()
    assert not faults


@pytest.fixture
def report(page, project):
    """Writes the project's report, and opens it."""

    def opened(*flags, status=0):
        outcome = project.run("report", "-j", "1", *flags)
        assert outcome.status == status, outcome.err
        page.goto("about:blank")
        page.goto((project / "build/report.html").as_uri())
        return page

    return opened


def pane(page, index):
    return page.locator(".pane").nth(index)


def row(page, index, text):
    return pane(page, index).locator(".listing div", has_text=text)


def numbers(rows):
    return rows.locator(".gutter").evaluate_all("all => all.map(each => +each.dataset.text)")


def names(page):
    return page.locator("#rows [role=rowheader] b")


def test_the_report_has_the_builds_sizes_and_listings_and_changes_no_output(library, report):
    library.build("--no-cache")
    files, page = library.files(), report()
    assert library.files().items() > files.items() and library.build("--no-cache").did_nothing
    expect(names(page)).to_have_text(["a", "b", "c"])
    cell = page.get_by_title("m/c/old")
    expect(cell).to_contain_text(f"{len(library.binary('c', 'old')) / 1000:.1f} kB")
    cell.click()
    expect(page.locator("h2")).to_have_text("c / old")
    expect(page.locator(".listing")).to_contain_text(["x[i] * 7.0", 'OpName %i "i"', "OpFMul"])
    expect(pane(page, 2).locator(".keyword").first).to_have_text("OpCapability")
    shown = library.run("show", "c", "--target", "old").out
    assert pane(page, 2).locator(".listing").text_content() == shown


def test_every_listing_is_unpacked_to_the_text_of_its_dump(everywhere, report):
    everywhere.build("--dump-intermediates", "--debug-level", "3")
    page = report("--debug-level", "3")
    page.get_by_role("button", name="Debug info").click()
    for target in "vk", "cpu", "gpu":
        page.get_by_title(f"m/scale/{target}").click()
        for stage in "materialize", "translate":
            for dump in (everywhere / "build/intermediates").glob(f"m_scale_{target}.{stage}.*"):
                pane(page, 0).get_by_label("Listing").select_option(
                    f"{stage}.{dump.suffixes[1][1:]}"
                )
                text = dump.read_text().removesuffix("\n") + "\n"
                expect(pane(page, 0).locator(".listing")).to_have_js_property("textContent", text)


def test_a_source_line_has_its_number_in_the_file_and_lights_up_its_code(page, sample):
    page.goto(sample)
    source = pane(page, 0).locator(".listing")
    expect(source).to_have_js_property("textContent", SCALE)
    expect(row(page, 0, "v - GAIN")).to_be_visible()
    assert numbers(row(page, 0, "v - GAIN")) == [SUBTRACTION]
    row(page, 0, "v - GAIN").hover()
    expect(pane(page, 1).locator(".hovered")).to_contain_text(["OpFSub", "OpStore"])
    row(page, 0, "v - GAIN").click()
    for index in 1, 2:
        expect(pane(page, index).locator(".lit", has_text="OpFSub")).to_be_in_viewport()
        expect(pane(page, index).locator(".lit", has_text="OpFMul")).to_have_count(0)

    row(page, 2, "OpFMul").click()
    expect(pane(page, 0).locator(".lit")).to_have_text("  return v * 7.0;")
    expect(row(page, 0, "of two lines").locator(".comment")).to_have_text("   of two lines. */")
    pane(page, 1).get_by_label("Listing").select_option("materialize.glsl")
    expect(pane(page, 1).locator(".lit")).to_have_text(["return v * 7.0;"])
    assert numbers(page.locator(".lit", has_text="return")) == [4, 4]
    assert numbers(row(page, 1, "v - 3.0")) == [SUBTRACTION]


def test_the_keys_walk_through_the_source_lines_that_have_code(page, sample):
    page.goto(f"{sample}#m/scale/vk?line=scale.comp:{SUBTRACTION - 1}")
    expect(pane(page, 0).locator(".lit")).to_contain_text("twice(x[i])")
    pane(page, 0).locator(".listing").press("ArrowDown")
    expect(pane(page, 2).locator(".lit").first).to_contain_text("OpFSub")
    page.keyboard.press("Escape")
    expect(page.locator(".lit")).to_have_count(0)


def test_a_diff_of_two_variants_marks_what_differs_but_not_what_was_renumbered(page, sample):
    page.goto(f"{sample}#m/scale/vk?pane1=translate.spvasm")
    page.get_by_role("button", name="Add pane").click()
    pane(page, 0).get_by_role("button", name="Pin").click()
    page.get_by_title("m/shift/vk").click()
    page.get_by_role("button", name="Diff").click()
    expect(page.locator(".removed")).to_have_text([re.compile("%float_3")] * 2)
    expect(page.locator(".added")).to_have_text([re.compile("%float_5")] * 2)

    pane(page, 0).get_by_role("button", name="Pin").click()
    page.get_by_title("m/long/vk\n").click()
    pane(page, 1).get_by_label("Target").select_option("vk-new")
    expect(pane(page, 1).locator(".gap").first).to_be_attached()
    for _ in range(12):
        pane(page, 0).get_by_label("Next").click()
    tops = "[...document.querySelectorAll('.listing')].map(box => box.scrollTop)"
    page.wait_for_function(f"() => {tops}[0] > 0 && new Set({tops}).size === 1")

    old = ["%1 = OpLoad %a", "%2 = OpLoad %b", "%3 = OpFSub %1 %2"]
    new = ["%1 = OpUndef", "%2 = OpLoad %a", "%3 = OpLoad %b", "%4 = OpFSub %2 %3"]
    changed = "([a, b]) => compared(a, b, 'spvasm').filter(r => r.changed).map(r => r.indices)"
    assert page.evaluate(changed, [old, new]) == [[-1, 0]]
    assert page.evaluate(changed, [old, [*new[:3], "%4 = OpFSub %3 %2"]]) == [[-1, 0], [2, 3]]


def test_tab_passes_through_the_whole_page_and_shortcuts_stay_the_browsers(page, sample):
    page.goto(sample)
    expect(page.locator(".listing")).to_have_count(3)
    page.evaluate("kept = []; onkeydown = e => { if (e.defaultPrevented) kept.push(e.key) }; 0")
    visited = []
    while len(visited) < 40 and visited.count("listing") < 3:
        for key in "Control+f", "F5", "Alt+ArrowRight", "Control+/", "Tab":
            page.keyboard.press(key)
        visited.append(
            page.evaluate("document.activeElement.id || document.activeElement.className")
        )
    assert visited[0] == "order" and visited.count("listing") == 3
    assert page.evaluate("kept") == []


def test_a_targets_name_finds_its_column_and_a_head_orders_by_it(page, sample):
    page.goto(sample)
    heads = page.locator("#heads button:visible b")
    page.keyboard.type("/avx2")
    expect(heads).to_have_text(["avx2"])
    page.fill("#search", "requires:avx2")
    expect(heads).to_have_text(["avx512", "avx2"])
    page.fill("#search", "gain=5 VK")
    expect(names(page)).to_have_text(["shift"])
    page.fill("#search", "vk")
    page.get_by_label("Order").select_option("largest")
    expect(names(page)).to_have_text(["long", "scale", "shift", "noisy"])
    page.fill("#search", "")
    page.get_by_title("Order by vk-new").click()
    expect(names(page)).to_have_text(["noisy", "scale", "long", "shift"])
    page.keyboard.press("Enter")
    expect(names(page)).to_have_text(["long", "scale", "noisy", "shift"])


def test_the_address_keeps_the_view_and_arrow_keys_add_no_history(page, sample):
    def is_as_it_was_left():
        expect(page.locator("h2")).to_have_text("scale / avx512")
        expect(page.locator("#search")).to_have_value("m/s")
        expect(page.get_by_label("Order")).to_have_value("name")
        expect(pane(page, 2).locator(".listing")).to_contain_text("fmul")

    page.goto(sample)
    entries = page.evaluate("history.length")
    page.keyboard.type("/m/s\n")
    for key in "Down", "Up", "Right", "Right":
        page.keyboard.press(f"Arrow{key}")
    page.get_by_label("Order").select_option("name")
    pane(page, 2).get_by_label("Listing").select_option("translate.ll")
    page.wait_for_url("**translate.ll")
    assert page.evaluate("history.length") == entries
    page.reload()
    is_as_it_was_left()
    page.get_by_role("button", name="Buckets").click()
    page.fill("#search", "long")
    page.go_back()
    is_as_it_was_left()


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("m/scale/gone", "no variant m/scale/gone. It has m/scale/vk,"),
        ("100%?search=%&pane1=%zz&diff=9&line=x:1", "no variant 100%."),
        ("buckets/m/gone/vk", "no bucket m/gone/vk."),
    ],
)
def test_a_link_to_what_is_not_there_gives_a_notice(page, sample, address, said):
    page.goto(f"{sample}#{address}")
    expect(page.get_by_role("alert")).to_contain_text(said)
    expect(page.locator("h2, .listing")).to_have_count(0)


def test_a_warning_is_marked_found_and_shown_at_its_line(page, sample):
    page.goto(sample)
    expect(page.get_by_title("m/noisy/vk\n")).to_contain_text("1 warning")
    page.get_by_role("button", name="1 with warnings").click()
    expect(names(page)).to_have_text(["noisy"])
    page.fill("#search", "no_such_thing")
    page.keyboard.press("Enter")
    expect(page.locator(".listing .warning")).to_contain_text("#extension GL_no_such_thing")


def test_buckets_with_equal_requirements_say_why_they_are_apart(page, sample):
    page.goto(f"{sample}#m/shift/vk")
    page.locator("#facts").get_by_role("link").click()
    chosen = page.locator("details.chosen")
    expect(chosen).to_contain_text("built for: vk here, and vk vk-new there")
    chosen.get_by_role("link", name="m_linked_spirv").click()
    chosen.get_by_role("link", name="long").click()
    expect(page.locator("h2")).to_have_text("long / vk")


def test_a_broken_kernel_leaves_its_buckets_on_the_page_as_blocked(everywhere, report):
    everywhere.write("bad.comp", kernel('\n#include "bad.glsl"'))
    everywhere.write("bad.glsl", "y[i] = oops;\n")
    everywhere.edit("halbuild.yaml", "twin: scale.comp", "twin: scale.comp, bad: bad.comp")
    page = report("-k", status=1)
    expect(page.locator(".listing .error")).to_contain_text("y[i] = oops;")
    page.get_by_role("button", name="Buckets").click()
    blocked = page.locator("summary", has_text="Blocked by m/bad/vk")
    assert sorted(blocked.locator("b > a").all_text_contents()) == [
        "bad",
        "m_linked_cpu",
        "m_linked_cuda",
    ]
    expect(page.locator("summary", has_not_text="blocked")).to_contain_text(["m_linked_spirv"])


def test_the_report_holds_no_file_that_an_error_only_names(project, report):
    project.write("private.txt", "private\n")
    project.write("k.comp", kernel('\n#line 3 "private.txt"\ny[i] = oops;'))
    project.spec("executables: {k: k.comp}")
    page = report("--no-lines", status=1)
    expect(page.locator(".message")).to_contain_text("private.txt:3")
    expect(pane(page, 0).get_by_label("Listing").locator("option")).to_have_text(["k.comp"])


def test_the_report_tells_a_skipped_variant_from_a_failed_one(project, report):
    project.write(
        "large.comp", kernel("s[i] = x[i]; y[i] = s[n];", before="shared float s[60000];")
    )
    project.write("bad.comp", kernel("y[i] = oops;"))
    target = "{gpu: {backend: cuda, unsupported: skip}}"
    project.spec("executables: {large: large.comp, bad: bad.comp}", target)
    page = report("--no-lines", status=1)
    expect(page.get_by_title("m/bad/gpu")).to_have_text("failed")
    expect(page.get_by_title("m/large/gpu")).to_contain_text("skippedthe kernel needs more than")
    page.get_by_title("m/large/gpu").click()
    expect(page.locator("h2")).to_have_text("large / gpu")
    page.get_by_role("button", name="1 skipped").click()
    expect(names(page)).to_have_text(["large"])


def test_shards_say_that_max_exports_keeps_them_apart(everywhere, report):
    everywhere.edit("halbuild.yaml", "module: m", "module: m\nlink: {max_exports: 1}")
    page = report("--target", "gpu", "--no-listings")
    page.get_by_role("button", name="Buckets").click()
    expect(page.locator("summary p")).to_contain_text(["`max_exports` is 1"] * 2)


def test_a_task_has_one_time_in_the_timeline_and_the_table_of_every_report(library, report):
    seen = []
    library.edit("common.glsl", "1.0", "1.25")  # Other tests have cached the usual library.
    for _ in range(2):
        page = report("--no-lines")
        page.get_by_role("button", name="Timeline").click()
        seen.append(page.locator("#longest").text_content())
        longest = page.locator("#longest a", has_text=re.compile("^(materialize|translate)")).first
        task, time = longest.evaluate("a => [a.text, a.parentNode.previousSibling.textContent]")
        bar = page.evaluate("task => timeline.bars.find(bar => bar.task == task)", task)
        share = (bar["start"] + bar["seconds"] / 2) / page.evaluate("timeline.end")
        canvas = page.locator("canvas")
        position = {"x": share * canvas.bounding_box()["width"], "y": 40}
        canvas.hover(position=position)
        expect(page.locator("#pointed")).to_contain_text(f"{task}: {time}")
        canvas.click(position=position)
        expect(page.locator("#facts")).to_contain_text(f"{task.partition(':')[0]} {time}")
        expect(page.locator(".cell")).to_contain_text([re.compile(r"\d m?s")] * 6)
    assert seen[0] == seen[1]


@pytest.mark.parametrize("width", [390, 700])
def test_a_narrow_window_shows_the_chosen_column_and_whole_words(page, sample, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{sample}#m/scale/avx2")
    expect(page.locator("#chosen")).to_be_in_viewport(ratio=0.99)
    expect(page.locator(".listing")).to_have_count(2)
    assert pane(page, 1).bounding_box()["width"] == width
    for view in "Variants", "Timeline", "Buckets":
        page.get_by_role("button", name=view).click()
        assert page.locator("main:visible").evaluate("main => main.scrollWidth") == width
    heights = page.locator("summary > *").evaluate_all("all => all.map(e => e.offsetHeight)")
    assert 0 < max(heights) < 60


def test_firefox_follows_the_keys_from_the_search_to_a_lit_line(sample, tmp_path):
    def texts(selector):
        return f"[...document.querySelectorAll('{selector}')].map(e => e.textContent.trim())"

    with firefox(installed("firefox-esr", "firefox-esr", "fonts-dejavu-core"), tmp_path) as browser:
        browser.call("WebDriver:Navigate", url=f"{sample}#?pane1=source&pane2=translate.spvasm")
        browser.press("Tab")
        browser.expect("document.activeElement.id", "order")
        browser.press("Tab", *"/gain vk", "Enter", "ArrowDown")
        browser.expect(texts("h2"), ["shift / vk"])
        browser.expect("document.querySelector('.listing')?.textContent", SCALE)
        browser.press(*["Tab"] * 10)
        browser.expect("document.activeElement.className", "listing")
        browser.press(*["ArrowDown"] * 4)
        browser.expect(f"location.hash.includes('line=scale.comp:{SUBTRACTION}')", True)
        browser.call("WebDriver:Refresh")
        browser.expect(texts(".lit .keyword"), ["OpFSub", "OpAccessChain", "OpStore"])


def test_the_report_shows_markup_in_names_sources_and_errors_as_text(project, report):
    project.write("<b>k.comp", kernel(before="#pragma note </script><img src=x>"))
    project.write("bad.comp", kernel(before="#error </script><b>no"))
    project.write(
        "halbuild.yaml",
        f"""
        module: "{MARKUP}"
        targets: {{"<b>": {{backend: vulkan-spirv}}}}
        executables:
          "{MARKUP}?%#+": {{source: <b>k.comp, defines: {{NOTE: "</script><b>"}}}}
          bad: bad.comp
        """,
    )
    page = report(status=1)
    expect(page.locator("#summary")).to_contain_text("1 failed")
    expect(page.locator(".message")).to_contain_text("#error </script><b>no")
    page.locator(".cell").first.click()
    page.reload()
    expect(page.locator("h2")).to_have_text(f"{MARKUP}?%#+ / <b>")
    expect(page.locator("#facts")).to_contain_text("NOTE=</script><b>")
    expect(page.locator(".listing").first).to_contain_text("</script><img")
    for view in "Buckets", "Timeline":
        page.get_by_role("button", name=view).click()
        expect(page.locator("main:visible")).to_contain_text(MARKUP)
    assert page.title() == f"{MARKUP} · halbuild report" and not page.locator("img").count()


def test_the_report_searches_two_thousand_variants_and_draws_only_those_in_sight(project, report):
    project.write("k.comp", kernel())
    project.spec(
        f"executables: {{'k{{n}}': {{source: k.comp, matrix: {{n: {list(range(2000))}}}}}}}"
    )
    page = report("--no-listings")
    expect(page.locator("#heads")).to_contain_text("2,000 executables")
    page.locator("#table").evaluate("table => table.scrollTop = table.scrollHeight")
    expect(page.get_by_title("m/k1999/vk")).to_be_in_viewport()
    assert page.locator(".cell").count() < 40
    page.fill("#search", "k123")
    expect(page.locator(".cell")).to_have_count(11)
    page.goto(f"{page.url.partition('#')[0]}#m/k1234/vk")
    expect(page.locator("h2")).to_have_text("k1234 / vk")
    expect(page.locator("#chosen")).to_be_in_viewport()


def test_the_last_search_is_plotted_with_its_winner_and_its_skipped_candidates(project, page):
    project.write("k.comp", kernel())
    project.spec('executables: {k: k.comp}\ntune: {best: {among: k, case: "c.py:f"}}')
    tried = Tried("usual", {}, (4e-3,), ""), Tried("bad", {}, (), MARKUP)
    tried += Tried(MARKUP, {}, (1e-3,), ""), Tried("other", {}, (2e-3,), "")
    final = Final(64, {MARKUP: 1e-3, "usual": 4e-3}, MARKUP, "k", {}, "vk", "", "2026-01-01")
    for name in "best", "renamed since":
        outcome = Outcome("m", name, "vulkan/V", "", 9, "usual", tried, (final,), 4, 1.0)
        outcome.save(BuildFolder("build"))
    assert project.run("report", "-j", "1", "--no-listings").status == 0
    page.goto((project / "build/report.html").as_uri())
    page.get_by_role("button", name="Tuning").click()
    expect(page.locator("#tuning h2")).to_have_text("best on vulkan/V tried 4 of 9")
    expect(page.locator("#tuning p")).to_contain_text(f"{MARKUP} wins with 1 ms, 4.00 times")
    expect(page.locator("#tuning pre")).to_have_text(f"bad {MARKUP}")
    dots = (page.locator(f"circle[class='{role}']") for role in ("default", "", "winner"))
    slow, middling, fast = (float(dot.get_attribute("cy")) for dot in dots)
    assert slow < middling == pytest.approx((slow + fast) / 2)
