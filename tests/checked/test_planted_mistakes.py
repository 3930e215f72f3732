"""Mistakes planted in the examples' and the benchmark's kernels, each of which must be found."""

import json
import re
import runpy
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks.kernels.cases import CASES
from halbuild import runtime
from halbuild.errors import KernelError

ROOT = Path(__file__).parents[2]
check_example = runpy.run_path(str(ROOT / "examples/run_kernels.py"))["check"]

SUM = {"OP(a, b)": "(a + b)", "SUBGROUP_OP": "subgroupAdd", "IDENTITY": 0.0}
# By the name under which run_kernels.py knows them. Any other kernel is the benchmark's.
EXAMPLES = {
    "saxpy": ("saxpy", {}),
    "add_f16": ("elementwise", {"OP(a, b)": "a + b", "T": "float16_t", "A": "float"}),
    "row_sum_tree": ("reduce_tree", SUM),
    "row_sum_subgroup": ("reduce_subgroup", SUM),
    "matmul_f32": ("matmul", {"T": "float", "TILE": 16}),
    "softmax": ("softmax", {}),
    "conv3x3": ("conv2d", {"SIZE": 3, "TILE": 16}),
    "hamming": ("hamming", {}),
}
BOUNDS, RACE, UNWRITTEN, BARRIER = "out of bounds", "race", "uninitialised", "barrier"


class Mistake(NamedTuple):
    kernel: str
    right: str
    wrong: str
    kind: str
    lines: tuple = ()
    """Text on each line that the error must name. By default, the line that was changed."""
    nth: int = 0


def no_barrier(kernel, nth, *lines):
    return Mistake(kernel, "barrier();", "", RACE, lines, nth)


MISTAKES = [
    Mistake("saxpy", "i < n", "i <= n", BOUNDS, ("y[i] +=",)),
    Mistake("saxpy", "x[i];", "x[i - 1];", BOUNDS),
    Mistake("saxpy", "y[i] +=", "y[i * 1000000u] +=", BOUNDS),
    Mistake("saxpy", "y[i] +=", "y[i / 2] +=", RACE),
    Mistake("saxpy", "GlobalInvocationID", "LocalInvocationID", RACE, ("y[i] +=",)),
    Mistake("add_f16", "i < period", "i <= period", BOUNDS),
    Mistake("add_f16", "c[i] =", "c[i + 1] =", BOUNDS),
    Mistake("add_f16", "c[i] =", "c[i % period] =", RACE),
    no_barrier("row_sum_tree", 0, "partial[lane] = value", "= OP(partial"),
    no_barrier("row_sum_tree", 1, "= OP(partial"),
    Mistake("row_sum_tree", "lane < stride", "lane <= stride", BOUNDS, ("= OP(partial",)),
    Mistake("row_sum_tree", "column < columns", "column <= columns", BOUNDS, ("matrix[row",)),
    Mistake("row_sum_tree", "partial[GROUP];", "partial[GROUP - 1];", BOUNDS, ("] = value",)),
    Mistake("row_sum_tree", "result[row]", "result[row / 2]", RACE),
    Mistake("row_sum_tree", "barrier();", "if (lane < stride) barrier();", BARRIER, nth=1),
    Mistake(
        "row_sum_tree", "partial[lane] = v", "if (lane < 99) partial[lane] = v", UNWRITTEN,
        ("= OP(partial",),
    ),
    no_barrier("row_sum_subgroup", 0, "partial[gl_SubgroupID]", "partial[i]"),
    Mistake("row_sum_subgroup", "i < gl_Num", "i <= gl_Num", UNWRITTEN, ("partial[i]",)),
    Mistake("row_sum_subgroup", "partial[gl_SubgroupID]", "partial[0]", RACE),
    Mistake(
        "row_sum_subgroup", "barrier();", "subgroupBarrier();", RACE,
        ("partial[gl_SubgroupID]", "partial[i]"),
    ),
    no_barrier("matmul_f32", 0, "a_tile[y][x] =", "sum +="),
    no_barrier("matmul_f32", 1, "sum +="),
    Mistake("matmul_f32", "i < TILE", "i <= TILE", BOUNDS, ("sum +=",)),
    Mistake("matmul_f32", "row < m && start", "start", BOUNDS),
    Mistake("matmul_f32", "row < m && column < n)", "row < m)", RACE, ("c[row",)),
    Mistake("matmul_f32", "barrier();", "if (row < m) barrier();", BARRIER),
    no_barrier("softmax", 0, "partial[lane] = value", "float other"),
    no_barrier("softmax", 1, "float other", "= largest ?"),
    no_barrier("softmax", 2, "partial[lane] = value", "value = partial[0]"),
    Mistake("softmax", "i < end", "i <= end", BOUNDS, ("peak = max",)),
    Mistake("softmax", "total = comb", "if (first % 2 == 0) total = comb", BARRIER, ("barrier",)),
    no_barrier("conv3x3", 0, "pixels[y][x] =", "sum +="),
    no_barrier("conv3x3", 1, "pixels[y][x] =", "sum +="),
    Mistake("conv3x3", "x < SPAN", "x <= SPAN", BOUNDS, ("pixels[y][x] =",)),
    Mistake("conv3x3", "y < SPAN", "y < TILE", UNWRITTEN, ("sum +=",)),
    Mistake("conv3x3", "x < SIZE", "x <= SIZE", BOUNDS, ("sum +=",)),
    Mistake("hamming", "query[1])", "query[i % 3])", BOUNDS),
    no_barrier("scan", 1, "uint earlier", "sums[t] +="),
    no_barrier("scan", 2, "uint earlier", "sums[t] +="),
    Mistake("scan", "t >= step", "t + 1 >= step", BOUNDS),
    Mistake("scan", "step < 256", "step <= t", BARRIER, ("        barrier",)),
    Mistake("histogram", "bins[t] = 0;", "", UNWRITTEN, ("atomicAdd(bins",)),
    no_barrier("histogram", 0, "bins[t] = 0", "atomicAdd(bins"),
    no_barrier("histogram", 1, "atomicAdd(bins", "atomicAdd(result"),
    Mistake("histogram", "atomicAdd(bins[x[i] & 255], 1)", "bins[x[i] & 255]++", RACE),
    Mistake("histogram", "atomicAdd(result[t], bins[t])", "result[t] += bins[t]", RACE),
    Mistake("layer_norm", "barrier();", "memoryBarrierShared();", RACE, ("partial[t] +=",), 1),
    Mistake("stencil", "y > 0 && ", "", BOUNDS, ("value +=",)),
    Mistake("dequantise", "scales[i / 32]", "scales[i / 16]", BOUNDS),
    Mistake("transcendental", "x[i];", "x[i] + x[i][i % 5];", BOUNDS),
]  # fmt: skip
KERNELS = [*EXAMPLES, *(name for name in CASES if name not in EXAMPLES)]


def source_of(kernel):
    if kernel in EXAMPLES:
        return (ROOT / f"examples/kernels/{EXAMPLES[kernel][0]}.comp").read_text()
    return (ROOT / f"benchmarks/kernels/glsl/{kernel}.comp").read_text()


def planted(mistake):
    """The wrong source, and the numbers of the lines that the error must name."""
    text = source_of(mistake.kernel)
    at = [found.start() for found in re.finditer(re.escape(mistake.right), text)][mistake.nth]
    text = text[:at] + mistake.wrong + text[at + len(mistake.right) :]
    places = [text.index(part) for part in mistake.lines] or [at]
    return text, {text.count("\n", 0, place) + 1 for place in places}


@pytest.fixture(scope="module")
def run(build_package):
    """Runs a kernel, or a mistake in it, and says whether the answer is right."""
    sources = {kernel: (kernel, source_of(kernel)) for kernel in KERNELS}
    sources |= {f"wrong{n}": (m.kernel, planted(m)[0]) for n, m in enumerate(MISTAKES)}
    executables = {
        name: {"source": f"{name}.comp", "defines": EXAMPLES.get(kernel, ("", {"SIDE": 8}))[1]}
        for name, (kernel, _) in sources.items()
    }
    target = {"backend": "llvm-cpu", "cpu": "host", "checked": True}
    files = {
        "k.yaml": json.dumps({"targets": {"t": target}, "executables": executables}),
        "types.glsl": ROOT / "examples/kernels/types.glsl",
        **{f"{name}.comp": text for name, (_, text) in sources.items()},
    }
    module, case_of = runtime.load(build_package(files)), cache(lambda name: CASES[name](128))

    def run(name):
        kernel = sources[name][0]
        if kernel in EXAMPLES:
            return check_example(_Renamed(module, name), kernel)
        case = case_of(kernel)
        bindings = case.bindings(module.device)
        module.dispatch(name, case.workgroups, bindings, case.push)
        return case.accepts(bindings[-1].numpy())

    return run


class _Renamed:
    """A module that takes every name for one export."""

    def __init__(self, module, export):
        self.device, self._module, self._export = module.device, module, export

    def __getattr__(self, method):
        called = getattr(self._module, method)
        return lambda _name, *rest, **keywords: called(self._export, *rest, **keywords)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_without_a_planted_mistake_gives_the_right_answer(run, kernel):
    assert run(kernel)


@pytest.mark.parametrize("n", range(len(MISTAKES)), ids=lambda n: f"{n}-{MISTAKES[n].kernel}")
def test_a_planted_mistake_is_found_at_its_line(run, n):
    with pytest.raises(KernelError) as caught:
        run(f"wrong{n}")
    text, (_, lines) = str(caught.value), planted(MISTAKES[n])
    assert [kind for kind in (BOUNDS, RACE, UNWRITTEN, BARRIER) if kind in text] == [
        MISTAKES[n].kind
    ]
    assert lines <= {int(line) for line in re.findall(rf"wrong{n}\.comp:(\d+)", text)}, text


def test_the_image_filter_raises_no_alarm_and_gives_the_unchecked_result(build_package):
    targets = "{debug: {backend: llvm-cpu, checked: true}, fast: {backend: llvm-cpu}}"
    sources = [ROOT / "pipelines/imaging.yaml", *sorted(ROOT.glob("examples/imaging/*.*"))]
    files = {str(path.relative_to(ROOT)): path for path in sources}
    files["pipelines/shared/targets.yaml"] = f"defines: {{TILE: 16}}\ntargets: {targets}"
    image = np.random.default_rng(0).integers(0, 256, (37, 50, 4), np.uint8)
    modules = (runtime.load(build_package(files), target=name) for name in ("debug", "fast"))
    np.testing.assert_equal(*(module.sharpen(image) for module in modules))
