"""Dumps are tasks of their own, which follow the products."""

import pytest
from project import kernel


@pytest.fixture
def built(project):
    project.write("a.comp", kernel())
    project.write("b.comp", kernel("y[i] = x[i];"))
    project.spec(
        "executables: {a: a.comp, b: b.comp}",
        "{vk: {backend: vulkan-spirv}, cpu: {backend: llvm-cpu}}",
    )
    project.build()
    return project


def stages(tasks):
    return {task.partition(":")[0] for task in tasks}


def test_turning_dumps_on_and_off_runs_no_other_task(built):
    plain = built.files()
    outcome = built.build("--dump-intermediates")
    assert stages(outcome.ran + outcome.cached) == {"dump"}
    assert {"intermediates/m_a_cpu.translate.s", *plain} < built.files().keys()
    assert built.build().did_nothing
    assert built.files() == plain


def test_dumps_compile_no_vulkan_variant_again(built, monkeypatch):
    """The worker is replaced by one whose compiler and optimiser end the process."""
    built.write(
        "site/sitecustomize.py",
        """
        import os
        from halbuild.backends.vulkan_spirv import VulkanSpirv
        from halbuild.frontends import shader

        shader.read_glsl = VulkanSpirv.configure = VulkanSpirv.translate = lambda *_: os.abort()
        """,
    )
    monkeypatch.setenv("PYTHONPATH", str(built / "site"), prepend=":")
    built.build("--dump-intermediates", "--target", "vk")
    assert b"OpEntryPoint" in built.files()["intermediates/m_a_vk.translate.spvasm"]
    built.edit("a.comp", "2.0", "3.0")
    assert "the compiler crashed" in built.error("--target", "vk")


def test_an_edit_dumps_only_what_changed(built):
    built.build("--dump-intermediates")
    built.edit("a.comp", "2.0", "3.0")
    dumped = [task for task in built.build("--dump-intermediates").ran if task.startswith("dump:")]
    assert "dump:m/a/vk/translate" in dumped
    assert not [task for task in dumped if task.startswith("dump:m/b/")]


def test_dumps_and_binaries_go_to_the_named_folders(built):
    plain = built.files()
    flags = "--dump-intermediates-to", "my texts", "--dump-binaries-to", "my binaries"
    assert stages(built.build(*flags).ran) == {"dump", "copy"}
    assert built.files() == plain
    assert built.files("my binaries") == built.files("build/binaries")
    built.build("--dump-intermediates", "-o", "other")
    assert built.files("my texts") == built.files("other/intermediates")


def test_the_named_folders_are_kept_up_to_date_and_never_cleaned(built):
    flags = "--dump-intermediates-to", "out", "--dump-binaries-to", "out"
    built.build(*flags)
    first = built.files("out")
    (built / "out/m_a_vk.spv").unlink()
    built.write("out/m_a_vk.translate.spvasm", "edited")
    built.build(*flags)
    assert built.build(*flags).did_nothing
    built.build()
    built.run("clean")
    assert built.files("out") == first


def test_a_copied_binary_is_replaced_and_not_overwritten(built):
    """A program may have loaded the old one."""
    built.build("--dump-binaries-to", "out")
    before = built.files("out")["m_linked_cpu_cpu.so"]
    with open("out/m_linked_cpu_cpu.so", "rb") as loaded:
        built.edit("a.comp", "2.0", "3.0")
        built.build("--dump-binaries-to", "out")
        assert loaded.read() == before
    assert built.files("out") == built.files("build/binaries")
