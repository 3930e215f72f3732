"""A Python generator runs again when anything that it imports, reads or asks about changes."""

import os
import py_compile
import shutil
import site
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from project import COMMAND, kernel
from python_generator import GENERATE, factors_are, package_has


@pytest.mark.parametrize(
    ("before", "value", "path"),
    [
        ("import weights", "weights.W", "weights.py"),
        ("", "__import__('weights').W", "weights.py"),
        ("from importlib import import_module", "import_module('weights').W", "weights.py"),
        ("from lib.weights import W", "W", "lib/weights.py"),
        ("from weights import W", "W", "weights/__init__.py"),
        ("sys.path.append('my lib'); import weights", "weights.W", "my lib/weights.py"),
        ("import msgspec", "msgspec.W", "msgspec.py"),
        ("import runpy", "runpy.run_path('w.py')['W']", "w.py"),
        ("TABLE = open('table').read()", "TABLE[4:]", "table"),
        (
            "import tempfile; tempfile.NamedTemporaryFile(dir='..')",
            "open('../t').read()[4:]",
            "../t",
        ),
        (
            "from concurrent.futures import ThreadPoolExecutor as Pool",
            "Pool().submit(open, 't').result().read()[4:]",
            "t",
        ),
        ("import linecache", "linecache.getline('t', 1)[4:]", "t"),
        ("from pathlib import Path", "Path(__file__).with_name('t').read_text()[4:]", "t"),
    ],
)
def test_an_edit_to_what_it_imports_or_reads_reaches_every_variant(
    project, generator, before, value, path
):
    generator(f"float({value}) + given['n']", before=before)
    for weight in (10, 20, 10):
        project.write(path, f"W = {weight}")
        os.utime(project / path, (1, 1))  # Python's own bytecode cache would be fooled.
        assert factors_are(project, weight + 1, weight + 2, weight + 3)
    assert project.build().did_nothing
    assert not list(project.root.rglob("__pycache__"))


def test_a_module_that_it_loads_by_path_is_read_from_its_source(project, generator):
    spec = "import importlib.util as u; s = u.spec_from_file_location('w', 'w.py')"
    generator("w.W", before=f"{spec}; s.loader.exec_module(w := u.module_from_spec(s))")
    for weight in (10, 20):
        project.write("w.py", f"W = {weight}")
        os.utime(project / "w.py", (1, 1))
        if weight == 10:
            py_compile.compile(project / "w.py")
        assert factors_are(project, weight)


@pytest.mark.parametrize(
    ("before", "value", "path"),
    [
        ("try: from extra import W\nexcept ImportError: W = 3", "W", "extra.py"),
        ("import msgspec", "getattr(msgspec, 'W', 3)", "msgspec.py"),
        ("", "7 if os.path.exists('flag') else 3", "flag"),
        ("", "7 if os.access('flag', os.R_OK) else 3", "flag"),
        ("import glob", "3 + 4 * len(glob.glob('*s/new.txt'))", "tables/new.txt"),
        ("import glob", "3 + 4 * len(glob.glob('tables/*.txt'))", "tables/new.txt"),
    ],
)
def test_a_new_file_that_it_would_find_is_noticed(project, generator, before, value, path):
    generator(f"({value}) * given['n']", before=before)
    project.write("tables/other", "")
    assert factors_are(project, 3, 6, 9)
    project.write(path, "W = 7")
    assert factors_are(project, 7, 14, 21)
    (project / path).unlink()
    assert factors_are(project, 3, 6, 9)


@pytest.mark.parametrize("size", ["os.path.getsize('t')", "Path('t').lstat().st_size"])
def test_a_file_whose_size_it_asks_for_is_an_input(project, generator, size):
    generator(size, before="from pathlib import Path")
    for length in (11, 13):
        project.write("t", "x" * length)
        assert factors_are(project, length)


@pytest.mark.parametrize(
    "path", ["'../now/t'", "os.path.abspath('../now/t')", "Path('t').resolve()"]
)
def test_a_link_that_is_pointed_elsewhere_is_followed(project, generator, path):
    generator(f"open({path}).read()", before="from pathlib import Path")
    os.symlink("../now/t", "t")
    for weight in (11, 13):
        project.write(f"../v{weight}/t", str(weight))
        os.symlink(f"v{weight}", "../next")
        os.replace("../next", "../now")
        assert factors_are(project, weight)


def test_an_edit_to_a_zip_of_modules_reaches_a_worker_that_has_read_it(project, generator):
    generator("weights.W", before="sys.path.append('lib.zip'); import weights")
    for weight in (5, 5000):
        with zipfile.ZipFile("lib.zip", "w") as archive:
            archive.writestr("weights.py", f"W = {weight}")
        assert factors_are(project, weight)


def test_a_log_that_it_asks_about_before_writing_is_no_input(project, generator):
    log = "log = Path('log').resolve(); log.exists(); log.is_file(); print(1, file=log.open('a'))"
    generator("given['n'] * 11", before="from pathlib import Path", body=log)
    project.write("log", "")
    assert factors_are(project, 11, 22, 33)
    assert project.build().did_nothing


def test_another_checkout_shares_results_and_has_its_own_inputs(project, generator, monkeypatch):
    here = "Path(__file__).resolve().parent"
    before = (
        f"from pathlib import Path; sys.path.append(str({here}.parent / 'lib')); import weights"
    )
    generator(f"weights.W * int(({here} / 'link').resolve().read_text())", before=before)
    project.write("../lib/weights.py", "W = 3")
    project.write("t", "5")
    os.symlink("t", "link")
    assert factors_are(project, 15)
    first = project.root.parent
    for path, text, factor in [("t", "5", 15), ("t", "7", 21), ("../lib/weights.py", "W = 4", 20)]:
        copy = first / f"copy {factor}"
        for name in ("lib", "project"):
            shutil.copytree(first / name, copy / name, symlinks=True, ignore=lambda *_: ["build"])
        project.root = copy / "project"
        monkeypatch.chdir(project.root)
        project.write(path, text)
        assert bool(project.build().stage("materialize")) == (factor != 15)
        assert package_has(project, factor)


def test_watch_follows_its_modules_and_files_and_outlives_its_mistakes(project, generator):
    def until(text):
        deadline = time.monotonic() + 60
        while text not in (project / "log").read_text():
            assert time.monotonic() < deadline and watch.poll() is None
            time.sleep(0.02)
        os.truncate("log", 0)

    def save(path, text):
        project.write("unsaved", text)
        os.replace("unsaved", path)

    generator("weights.W * len(os.listdir('tables'))", before="import weights")
    project.write("tables/a", "")
    with open("log", "a") as log:
        watch = subprocess.Popen([*COMMAND, "watch", "-j", "1"], stdout=log, stderr=log)
    try:
        until("No module named 'weights'")
        save("weights.py", "W = ")
        until("weights.py:1:")
        for path, text, factor in [
            ("weights.py", "W = int(open('t').read())", None),
            ("t", "11", 11),
            ("tables/b", "", 22),
            ("weights.py", "W = 13", 26),
        ]:
            save(path, text)
            until("m.halpkg: " if factor else "FileNotFoundError")
            assert not factor or package_has(project, factor)
    finally:
        watch.terminate()
        watch.wait()


def test_doit_follows_its_modules(project, generator):
    generator("weights.W", before="import weights")
    project.write("dodo.py", "import halbuild\ntask_kernels = halbuild.doit_tasks('halbuild.yaml')")
    for weight in (11, 13):
        project.write("weights.py", f"W = {weight}")
        outcome = project.shell(sys.executable, "-B", "-m", "doit")
        assert outcome.status == 0, outcome.err
        assert package_has(project, weight)


def test_explain_names_a_folder_whose_listing_changed(project, generator):
    generator("len(os.listdir('tables'))")
    project.write("tables/a", "")
    project.build()
    project.write("tables/b", "")
    assert "tables changed" in project.run("explain").out


def test_a_file_that_it_neither_imports_nor_reads_is_no_input(project, generator):
    scratch = "t = tempfile.TemporaryDirectory(); os.system(f'echo 5 > {t.name}/five')"
    generator("open(t.name + '/five').read()", before="import tempfile, yaml", body=scratch)
    assert factors_are(project, 5)
    project.write("unrelated.py", "")
    assert project.build().did_nothing


def test_two_specs_each_have_their_own_modules(project, generator):
    for folder, weight in [("a", 3), ("b", 5)]:
        generator("weights.W", before="import weights", folder=folder)
        project.write(f"{folder}/weights.py", f"W = {weight}")
        project.write(f"{folder}/k.comp.in", kernel("y[i] *= @;"))
        spec = f"targets: [vulkan-spirv]\nexecutables: {{k: {{{GENERATE}}}}}"
        project.write(f"{folder}/{folder}.yaml", spec)
    project.build("a/a.yaml", "b/b.yaml")
    a, b = project.files("build/binaries").values()
    assert np.float32(3).tobytes() in a and np.float32(5).tobytes() in b


def test_installing_a_package_generates_again(project, generator, monkeypatch):
    packages, usual = project / "site", site.getsitepackages()
    monkeypatch.setattr(site, "getsitepackages", lambda: [*usual, str(packages)])
    generator("given['n']")
    project.write("site/mako-1.0.dist-info/METADATA", "")
    project.build()
    (packages / "mako-1.0.dist-info").rename(packages / "mako-1.1.dist-info")
    outcome = project.build()
    assert (len(outcome.stage("materialize")), outcome.stage("translate")) == (3, [])


def test_reinstalling_a_package_from_its_folder_generates_again(project, generator, monkeypatch):
    usual = site.getsitepackages()
    monkeypatch.setattr(site, "getsitepackages", lambda: [*usual, str(project / "site")])
    generator("3")
    project.write("site/own-1.0.dist-info/RECORD", "own.py,sha256=x,5\n../../bin/own,sha256=y,5")
    project.write("site/own.py", "W = 1")
    project.build()
    project.write("site/own-1.0.dist-info/direct_url.json", '{"url": "file:///a", "dir_info": {}}')
    assert project.build().stage("materialize")
    project.write("site/own.py", "W = 2")
    assert project.build().stage("materialize")
    project.edit("site/own-1.0.dist-info/direct_url.json", "///a", "///another/checkout")
    assert project.build().did_nothing
