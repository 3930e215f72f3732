"""The image filter and the classifier give NumPy's answer on every device."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from halbuild import runtime
from halbuild.package.archive import Package

ROOT = Path(__file__).parents[1]
SHARPEN = ROOT / "examples/imaging/sharpen.py"


def sources(spec, *patterns):
    files = [
        ROOT / spec,
        *(f for p in ("pipelines/shared/*", *patterns) for f in sorted(ROOT.glob(p))),
    ]
    return {str(file.relative_to(ROOT)): file for file in files}


@pytest.fixture(scope="session")
def imaging(build_package):
    patterns = (f"examples/imaging/*.{suffix}" for suffix in ("comp", "glsl", "npz"))
    return build_package(sources("pipelines/imaging.yaml", *patterns))


@pytest.fixture(scope="session")
def classify():
    return runpy.run_path(str(ROOT / "examples/digits/classify.py"))


@pytest.fixture(scope="session")
def weights(classify, pytestconfig, tmp_path_factory):
    """Kept with the packages, since training gives other bits on another machine."""
    path = (pytestconfig.getoption("--packages") or tmp_path_factory.mktemp("digits")) / "w.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        images, _, labels, _ = classify["digits"]()
        classify["train"](images, labels, path)
    return path


@pytest.fixture(scope="session")
def digits(build_package, weights):
    files = sources(
        "examples/digits/digits.yaml", "examples/digits/*.comp", "examples/*/softmax.comp"
    )
    return build_package(files | {"examples/digits/weights.npz": weights})


def test_the_sharpen_example_matches_its_reference(imaging, device, tmp_path):
    example = runpy.run_path(str(SHARPEN))
    picture = Image.open(example["sample_picture"](tmp_path / "blurred.png"))
    image, module = (
        np.asarray(picture.convert("RGBA"))[100:303, 50:351],
        runtime.load(imaging, device),
    )
    for amount in (0.5, 3):
        assert example["matches_numpy"](image, amount, *module.sharpen(image, amount))
    assert not example["matches_numpy"](image, 1.4, *module.sharpen(image))


def test_the_digit_classifier_matches_numpy(digits, device, classify, weights):
    _, images, _, labels = classify["digits"]()
    read, probabilities = runtime.load(digits, device).classify(images)
    expected, expected_probabilities = classify["with_numpy"](images, weights)
    assert np.array_equal(read, expected) and (read == labels).mean() > 0.95
    np.testing.assert_allclose(probabilities, expected_probabilities, rtol=1e-3, atol=1e-7)


def test_ptxas_accepts_the_example_programs(imaging, digits, ptxas):
    for path in (imaging, digits):
        with Package(path) as package:
            (ptx,) = (name for name in package.manifest.binaries() if name.endswith(".ptx"))
            assert ptxas(package.read(ptx), "sm_80").startswith(b"\x7fELF")


def run(*command):
    done = subprocess.run(
        [sys.executable, *command, "--device", "local"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert ": matches NumPy\nvariant " in done.stdout and " ran on local (" in done.stdout


def test_the_filter_reads_and_writes_a_png(imaging, tmp_path):
    source, result = tmp_path / "grey edge.png", tmp_path / "out.png"
    Image.fromarray(np.repeat(np.uint8([[80, 160]] * 5), 10, axis=1)).save(source)
    run(SHARPEN, source, "-o", result, "--package", imaging)
    row = np.asarray(Image.open(result))[2, :, 0]
    assert (row[0], row[-1]) == (80, 160) and row[9] < 80 and row[10] > 160


def test_the_classifier_trains_builds_and_runs(tmp_path):
    ignore = shutil.ignore_patterns("weights.npz")
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=ignore)
    (tmp_path / "pipelines/shared").mkdir(parents=True)
    (tmp_path / "pipelines/shared/targets.yaml").write_text(
        "{defines: {TILE: 8}, targets: {cpu: {backend: llvm-cpu}}}"
    )
    run(tmp_path / "examples/digits/classify.py", "-o", tmp_path / "build")
