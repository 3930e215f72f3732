"""`halbuild report`, in headless Chromium."""

import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright
from project import kernel

MARKUP = "<img src=x onerror=document.title=1><!--<script>$x&amp;é"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):  # conda-forge has none
        apt = [*["sudo", "--non-interactive"] * bool(os.getuid()), "apt-get", "--yes", "-qq"]
        subprocess.run([*apt, "update"], check=True)
        packages = "chromium", "fonts-dejavu-core"
        subprocess.run([*apt, "install", "--no-install-recommends", *packages], check=True)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def report(browser, project):
    """Writes the report and opens it. It may ask for no other file, and raise no error."""
    page, faults = browser.new_page(offline=True), []
    address = (project / "build/report.html").as_uri()
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request))

    def opened(*flags, status=0):
        outcome = project.run("report", "-j", "1", *flags)
        assert outcome.status == status, outcome.err
        page.goto(address)
        return page

    yield opened
    page.close()
    assert not faults


def test_the_report_shows_variants_stages_buckets_and_the_timeline(library, report):
    built, files = library.build("--no-cache"), library.files()
    page = report()
    assert library.files().items() > files.items() and library.build("--no-cache").did_nothing
    names = page.locator("#rows .row > :first-child b")
    expect(names).to_have_text(["a", "b", "c"])
    cell = page.get_by_title("m/c/old")
    expect(cell).to_contain_text(f"{len(library.binary('c', 'old')) / 1000:.1f} kB")
    expect(cell).to_contain_text(" ms")

    cell.click()
    expect(page.locator(".facts h2")).to_have_text("c / old")
    listings = page.locator(".listing")
    expect(listings).to_contain_text(["x[i] * 7.0", 'OpName %i "i"', "OpFMul"])
    expect(listings.last.locator(".keyword").first).to_have_text("OpCapability")
    shown = library.run("show", "c", "--target", "old").out
    assert listings.last.text_content() == shown + "\n"
    page.keyboard.press("ArrowUp")
    expect(page.locator(".facts h2")).to_have_text("b / old")
    page.locator(".pane").first.get_by_role("button", name="layout").click()
    expect(listings.first).to_contain_text('"workgroup_size"')

    page.keyboard.type("/gain=3 OLD")
    expect(names).to_have_text(["a"])
    page.get_by_role("button", name="Buckets").click()
    expect(page.locator("summary")).to_contain_text(["old1 of 3"])
    page.locator("summary").click()
    page.locator(".members button").click()
    expect(page.locator(".facts")).to_contain_text("bucket m_linked_spirv")

    page.fill("#search", "")
    page.get_by_role("button", name="Timeline").click()
    expect(page.locator("#builds option")).to_contain_text([f"{len(built.ran)} tasks"])
    longest = page.locator("#longest button").first.text_content()
    middle = (
        "task => timeline.bars.filter(b => b.task == task).map(b => b.start + b.seconds / 2)[0]"
    )
    share = page.evaluate(middle, longest) / page.evaluate("timeline.end")
    canvas = page.locator("canvas")
    canvas.hover(position={"x": share * canvas.bounding_box()["width"], "y": 40})
    expect(page.locator("#pointed")).to_contain_text(longest)


def test_the_report_shows_markup_in_names_sources_and_errors_as_text(project, report):
    project.write("k.comp", kernel(before="#pragma note </script><img src=x>"))
    project.write("bad.comp", kernel(before="#error </script><b>no"))
    project.write(
        "halbuild.yaml",
        f"""
        module: "{MARKUP}"
        targets: {{"<b>": {{backend: vulkan-spirv}}}}
        executables:
          "{MARKUP}": {{source: k.comp, defines: {{NOTE: "</script><b>"}}}}
          bad: bad.comp
        """,
    )
    page = report(status=1)
    expect(page.locator("#summary")).to_contain_text("1 failed")
    expect(page.locator(".message")).to_contain_text("#error </script><b>no")
    page.locator(".cell").first.click()
    expect(page.locator(".facts h2")).to_have_text(f"{MARKUP} / <b>")
    expect(page.locator(".facts")).to_contain_text("NOTE=</script><b>")
    expect(page.locator(".listing").first).to_contain_text("</script><img")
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
    page.goto(f"{page.url}#m/k1234/vk")
    expect(page.locator(".facts h2")).to_have_text("k1234 / vk")
