import pytest
from project import kernel


@pytest.fixture(autouse=True)
def _one_cache(project, monkeypatch, tmp_path_factory):
    """These tests compile the same few kernels. One that poisoned the cache would fail others."""
    monkeypatch.setenv("HALBUILD_CACHE", str(tmp_path_factory.getbasetemp() / "insight-cache"))


@pytest.fixture
def library(project):
    """`a` and `b` share a header, and `c` stands apart. Two Vulkan targets, which build quickly."""
    project.write("common.glsl", "#define BIAS 1.0\n")
    project.write("a.comp", kernel("y[i] = x[i] * GAIN + BIAS;", before='#include "common.glsl"'))
    project.write("b.comp", kernel("y[i] = x[i] - BIAS;", before='#include "common.glsl"'))
    project.write("c.comp", kernel("y[i] = x[i] * 7.0;"))
    project.spec(
        """
        executables:
          a: {source: a.comp, defines: {GAIN: 3.0}}
          b: b.comp
          c: {source: c.comp, optimize: performance}
        """,
        targets="{new: {backend: vulkan-spirv, env: vulkan1.3}, old: {backend: vulkan-spirv}}",
    )
    return project


@pytest.fixture
def everywhere(project):
    """`scale` and its twin, for each backend."""
    project.write("scale.comp", kernel("y[i] = x[i] * 3.0;"))
    project.spec(
        "executables: {scale: scale.comp, twin: scale.comp}",
        targets="{vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu}, gpu: {backend: cuda}}",
    )
    return project
