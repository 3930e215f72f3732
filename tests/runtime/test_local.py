"""The CPU driver: its threads, its libraries and its knowledge of the CPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding

from halbuild import runtime
from halbuild.errors import DeviceError, PackageError
from halbuild.host.cpu import Cpu, host_cpu
from halbuild.host.cpu_features import detectable
from halbuild.runtime.local import LocalDevice

SPEC = """
defaults: {workgroup_size: [1], layout: {bindings: [{ordinal: 0}]}}
executables: {meet: meet.ll, constant: constant.ll}
"""
# Each workgroup checks in, uses 4 MB of stack, waits for the others, and notes how many came. All
# come only if each has a thread of its own.
MEET = """
define void @meet(ptr %dispatch, i32 %x, i32 %y, i32 %z) {
entry:
  %stack = alloca [4194304 x i8]
  store volatile i8 1, ptr %stack
  %bindings = load ptr, ptr %dispatch
  %present = load ptr, ptr %bindings
  %expected.at = getelementptr ptr, ptr %dispatch, i32 3
  %expected = load i32, ptr %expected.at
  atomicrmw add ptr %present, i32 1 seq_cst
  br label %wait
wait:
  %tries = phi i64 [ 0, %entry ], [ %tries.next, %wait ]
  %tries.next = add i64 %tries, 1
  %count = load atomic i32, ptr %present seq_cst, align 4
  %short = icmp ult i32 %count, %expected
  %patient = icmp ult i64 %tries, 20000000000
  %again = and i1 %short, %patient
  br i1 %again, label %wait, label %done
done:
  %slot = add i32 %x, 1
  %own = getelementptr i32, ptr %present, i32 %slot
  store i32 %count, ptr %own
  ret void
}
"""
CONSTANT = """
define void @constant(ptr %dispatch, i32 %x, i32 %y, i32 %z) {
  %bindings = load ptr, ptr %dispatch
  %out = load ptr, ptr %bindings
  store <4 x i32> splat (i32 VALUE), ptr %out, align 16
  ret void
}
"""


@pytest.fixture(scope="module")
def package_for(build_package):
    def build(value=1):
        constant = CONSTANT.replace("VALUE", str(value))
        return build_package({"m.yaml": SPEC, "meet.ll": MEET, "constant.ll": constant})

    return build


def meet(module, threads):
    present = np.zeros(1 + threads, np.uint32)
    module.dispatch("meet", threads, [present])
    return present.tolist() == [threads] * (1 + threads)


def test_workgroups_run_side_by_side_on_large_stacks(package_for):
    module = runtime.load(package_for(), LocalDevice(threads=3))
    assert meet(module, 2) and meet(module, 3) and meet(module, 1)


def test_there_is_a_thread_for_each_core_unless_told_otherwise(monkeypatch):
    monkeypatch.delenv("HALBUILD_THREADS", raising=False)
    assert LocalDevice().threads == len(os.sched_getaffinity(0))
    monkeypatch.setenv("HALBUILD_THREADS", "5")
    assert LocalDevice().threads == 5
    monkeypatch.setenv("HALBUILD_THREADS", "0")
    with pytest.raises(DeviceError, match="HALBUILD_THREADS must be a positive number, not '0'"):
        LocalDevice()


@pytest.mark.parametrize("threads", [1, 7])
def test_no_workgroup_is_lost_whatever_the_number_of_threads(package, threads):
    module = runtime.load(package, LocalDevice(threads=threads))
    for grid in np.random.default_rng(0).integers(1, 12, (300, 3)):
        visits = np.zeros(grid.prod() + 1, np.uint32)
        module.dispatch("census", grid, [visits])
        assert visits[:-1].min() == visits.max() == 1 and not visits[-1]


def test_a_forked_child_gets_workers_of_its_own_and_python_exits_cleanly(package_for):
    script = """if True:
        import os, sys, numpy as np
        from halbuild import runtime

        def meet():
            present = np.zeros(3, np.uint32)
            module.dispatch("meet", 2, [present])
            print(present, flush=True)

        module = runtime.load(sys.argv[1])
        meet()
        if os.fork():
            os.wait()
        meet()
    """
    command = [sys.executable, "-W", "ignore", "-c", script, package_for()]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"HALBUILD_THREADS": "2"})
    assert (done.returncode, done.stdout, done.stderr) == (0, b"[2 2 2]\n" * 3, b"")


def test_a_rebuilt_library_is_loaded_afresh(package_for, local):
    for value in (1, 2, 3, 1):
        out = np.zeros(5, np.uint32)
        with runtime.load(package_for(value), local) as module:
            module.dispatch("constant", 1, [out[1:]])  # misaligned, for an aligned store
        assert out.tolist() == [0, value, value, value, value]


def test_a_missing_symbol_is_named(package_for, local, rewrite):
    def rename(manifest):
        for export in manifest["executables"][0]["variants"][0]["exports"]:
            export["entry_point"] = "absent"

    with pytest.raises(PackageError, match=r"\.so has no symbol 'absent'"):
        runtime.load(rewrite(package_for(), rename), local).kernel("meet")


def test_the_runtime_and_llvm_agree_on_every_feature_that_a_package_can_require():
    cpu, by_llvm = host_cpu(), binding.get_host_cpu_features()
    features = [name for name in sorted(detectable(cpu.machine)) if name in by_llvm]
    assert features
    assert [name for name in features if cpu.has(name)] == [n for n in features if by_llvm[n]]


def test_a_cpu_feature_counts_only_if_every_core_has_it():
    cpu = Cpu.parse("aarch64", "Features\t: fp asimddp sve\n\nFeatures\t: fp asimddp atomics\n")
    assert [name for name in ("dotprod", "sve", "lse") if cpu.has(name)] == ["dotprod"]


def test_risc_v_lists_its_extensions_in_one_word():
    cpu = Cpu.parse("riscv64", "hart\t: 0\nisa\t\t: rv64imafdc_zba_zvfh\n")
    assert [name for name in ("v", "zba", "zbb", "zvfh") if cpu.has(name)] == ["zba", "zvfh"]
