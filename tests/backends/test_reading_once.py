"""`configure` reads a kernel to check it, and `translate` takes that reading over."""

import pytest
from project import kernel

from halbuild.backends import lowered
from halbuild.backends.base import find_backend
from halbuild.engine.job import Places, StepJob
from halbuild.frontends import find_frontend
from halbuild.model.library import Configuration
from halbuild.model.source import Source


@pytest.mark.parametrize("name", ["llvm-cpu", "cuda"])
@pytest.mark.parametrize("level", [1, 2])
def test_a_kernel_is_read_once_and_gives_the_code_of_a_fresh_reading(
    project, monkeypatch, name, level
):
    project.write("k.comp", kernel("for (uint j = 0; j < n; ++j) y[i] += x[j];"))
    job = StepJob(Places(str(project.root), "store", "store", {}), "", "", [], "t", False)
    backend, readings, read_kernel = find_backend(name), [], lowered.read_kernel
    monkeypatch.setattr(lowered, "read_kernel", lambda *a: readings.append(a) or read_kernel(*a))
    options = backend.resolve(backend.Options())
    source = Source("k.comp", "glsl")
    module = find_frontend("glsl").read(job, source, backend.dialect(options), level)
    module = backend.configure(job, module, Configuration(), options, level)
    made = backend.translate(job, module, "performance", level)
    assert len(readings) == 1
    assert backend.translate(job, module, "performance", level) == made
    assert len(readings) == 2
