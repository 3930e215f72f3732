"""The manual's examples work, and its links lead somewhere."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from c_programs import compile_c, cuda_include, vulkan_flags
from project import kernel
from weight_files import safetensors

ROOT = Path(__file__).parents[1]
PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    *ROOT.glob("examples/**/README.md"),
]


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```({language})\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def follow(project, steps):
    """Writes each block to the file that its first line names, and runs the console blocks."""
    for language, text in steps:
        if language != "console":
            project.write(text.split()[1], text)
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
            path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
            outcome = project.shell("env", f"PATH={path}", "sh", "-c", command)
            assert outcome.status == ("error:" in shown), command + outcome.err
            assert shown in outcome.out + outcome.err


def test_the_tutorial_runs_as_written(project):
    follow(project, blocks("docs/start/tutorial.md"))


def test_the_manuals_kernel_is_specialised_at_run_time(project):
    for _, text in blocks("docs/how-to/specialising.md"):
        project.write(text.split()[1], text)
    project.build("rows.yaml")
    ran = project.shell(sys.executable, "run.py")
    assert (ran.status, ran.err) == (0, "")


def test_the_manuals_image_filter_runs_as_written(project):
    for language, text in blocks("docs/reference/images.md"):
        if language != "c":
            project.write(text.split()[1], text)
    project.build("photos.yaml")
    ran = project.shell(sys.executable, "run.py")
    assert (ran.status, ran.err) == (0, "")


@pytest.fixture
def saxpy_package(project, build_package):
    kernels = ROOT / "tests/runtime/kernels"
    files = [kernels / "kernels.yaml", *sorted(kernels.glob("*.comp"))]
    Path("build").mkdir()
    Path("build/kernels.halpkg").symlink_to(build_package({file.name: file for file in files}))


def test_the_runtimes_examples_run_as_written(saxpy_package, layer_log):
    names = {}
    for _, text in blocks("docs/reference/runtime.md", "python"):
        exec(text, names)
    assert names["y"].numpy()[1] == 41


def test_the_manuals_pytorch_example_runs_as_written(cuda, saxpy_package, capfd):
    pytest.importorskip("torch")
    exec(blocks("docs/how-to/tensors.md", "python")[0][1], {})
    assert capfd.readouterr().out == "2048.0\n"


def test_the_manuals_function_is_called_from_c(project):
    for language, text in blocks("docs/how-to/c-functions.md"):
        if language in ("yaml", "glsl", "c"):
            project.write(text.split()[1], text)
    np.save("taps.npy", np.float32([0.25, 0.5, 0.25]))
    project.build("signals.yaml")
    ((_, session),) = blocks("docs/how-to/c-functions.md", "console")
    _, link, run, shown = session.replace("$ ", "").split("\n", 3)
    ran = project.shell("sh", "-c", f"{link} && {run} 2>&1")
    assert (ran.out, ran.err) == (shown, "")
    flags = "-Ibuild/c", "-isystem", cuda_include(), *vulkan_flags(link=False)
    compile_c("-fsyntax-only", *flags, "record.c", "enqueue.c")


def test_the_manuals_model_keeps_its_cache(project):
    for _, text in blocks("docs/how-to/models.md")[:3]:
        project.write(text.split()[1], text)
    gains = {f"blk.{n}.gain": np.full(64, n + 2, "f4") for n in range(2)}
    project.write("model.safetensors", safetensors(gains))
    project.build("model.yaml")
    ran = project.shell(sys.executable, "run.py")
    assert (ran.out, ran.err) == ("[2. 6.]\n", "")


def test_the_manuals_python_generator_builds(project):
    for _, text in blocks("docs/how-to/generated-sources.md"):
        if re.match(r"(#|//) \S+\n", text):
            project.write(text.split()[1], text)
    assert project.build("fir.yaml").stage("translate") == ["fir_f32/vk", "fir_i32/vk"]


def test_the_manuals_spec_as_data_builds(project):
    (text,) = (
        text for _, text in blocks("docs/reference/python.md", "python") if "executables" in text
    )
    project.write("gemm.comp", kernel("y[i] = M * N;"))
    exec(text, {})
    assert len(project.files("build/binaries")) == 6


def test_the_migration_guide_quotes_its_examples_as_they_are():
    quoted = [text.partition("\n") for _, text in blocks("docs/how-to/migrating.md")]
    files = {
        head.split()[1]: rest for head, _, rest in quoted if re.search(r" examples/.*\.", head)
    }
    assert len(files) == 8
    assert [path for path, text in files.items() if text not in (ROOT / path).read_text()] == []


def test_the_readmes_first_screen_runs_as_written(project):
    ((_, scale),) = blocks("docs/start/tutorial.md", "glsl")
    project.write("scale.comp", scale)
    project.write("shift.comp", scale.replace("T ", "float ").replace("*=", "+="))
    follow(project, blocks("README.md", "yaml|python|console"))


def test_the_manuals_c_kernel_replaces_its_shader(project):
    project.write("halbuild.yaml", blocks("docs/how-to/cpu.md", "yaml")[0][1])
    project.write("saxpy.c", blocks("docs/how-to/cpu.md", "c")[0][1])
    project.write("saxpy.comp", (ROOT / "examples/kernels/saxpy.comp").read_bytes())
    assert project.build().stage("translate") == ["saxpy/host"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_and_flags_in_each_page_exist(page, project):
    text = page.read_text()
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
    for command, rest in re.findall(
        r"(?:^|[`$] ?)halbuild ([a-z-]+)((?: [^`\n#|&]*)?)", text, re.M
    ):
        if flags := re.findall(r" (--?[a-z][a-z-]*)", rest):
            known = project.run(command, "--help").out
            assert [flag for flag in flags if flag not in known] == [], command + rest


def test_the_manuals_kernel_is_tuned_and_another_machines_entry_is_kept(project):
    commands = []
    for language, text in blocks("docs/how-to/tuning.md"):
        if language == "sh":
            commands += (line.partition("#")[0].split()[1:] for line in text.splitlines())
        elif re.match(r"(#|//) \S+\n", text):
            project.write(text.split()[1], text)
    for command in "tune", "build":
        done = project.run(*next(each for each in commands if each[0] == command), "-j", "1")
        assert (done.status, done.err) == (0, "")
    assert "cuda/NVIDIA H200" in (project / "maps.tuned.yaml").read_text()
    ran = project.shell(sys.executable, "run.py")
    assert (ran.status, ran.err) == (0, "")


def test_the_manuals_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    pages = (page.relative_to(ROOT / "docs") for page in ROOT.glob("docs/*/*.md"))
    assert [page for page in pages if f"]({page})" not in index] == []
