"""The IR of a few small kernels, and each emitter's text for them, against reviewed copies.

HALBUILD_UPDATE_SNAPSHOTS=1 rewrites the copies. Read the diff before you commit it.
"""

import os
from pathlib import Path

import pytest
from lowering.reading import read

from halbuild.lowering.emit.cpu import cpu_function
from halbuild.lowering.emit.nvptx import cuda_hardware, nvptx_function
from halbuild.lowering.emit.simd import CPU, Simd
from halbuild.lowering.ir.printer import printed
from halbuild.lowering.ir.verifier import verify

CUDA = cuda_hardware("sm_80")
SOURCES = sorted(Path(__file__).with_name("snapshots").glob("*.comp"))
WRITERS = {
    "cpu.ir": (CPU, printed),
    "cpu.ll": (CPU, lambda kernel, name: cpu_function(kernel, name, Simd(8, masked=(4, 8))).text),
    "nvptx.ir": (CUDA, printed),
    "nvptx.ll": (CUDA, nvptx_function),
}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_the_text_is_as_it_was_reviewed(source, kind):
    hardware, write = WRITERS[kind]
    verify(kernel := read(source.read_text("utf-8"), hardware, path=source.name))
    text, snapshot = write(kernel, source.stem), source.with_suffix(f".{kind}")
    if os.environ.get("HALBUILD_UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, "utf-8", newline="\n")
    assert text == snapshot.read_text("utf-8"), "if this is meant, set HALBUILD_UPDATE_SNAPSHOTS=1"
