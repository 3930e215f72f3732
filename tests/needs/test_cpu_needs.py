"""The features that a CPU variant requires, against all that LLVM knows."""

import re
import subprocess
import sys

import pytest
from project import kernel

from halbuild import runtime
from halbuild.backends.llvm_cpu import options
from halbuild.backends.llvm_cpu.options import CpuOptions, machine_for, required_features, resolved
from halbuild.host import cpu, cpu_features
from halbuild.runtime.local import LocalDevice
from halbuild.toolchain import clang

# The features of LLVM's that no CPU need be asked for. A new one must be put here or in the tables.
HARMLESS = {
    "x86_64": {
        "in every x86-64 CPU": r"\d\dbit(-mode)?|x32|cmov|cx8|fxsr|mmx|nopl|sse2?|x87",
        "in every CPU with those that are checked": r"crc32|cx16|sahf|evex512|avx10\.1|.*-512",
        "hints, which older CPUs skip": "prfchw|prefetchi|cldemote|branch-hint",
        "tuning and hardening": r"(fast|slow|false|no-bypass|prefer|use|lea|idiv|harden|lvi).*|"
        r".*fusion|allow-.*|ermsb|fsrm|pad-.*|retpoline.*|sbb-.*|seses|soft-float|tuning-.*|"
        "inline-asm-.*|sse-unaligned-mem|tagged-globals|vzeroupper",
        "for the system, or with its leave": "amx-.*|clflushopt|clwb|clzero|enqcmd|fsgsbase|hreset|"
        "invpcid|kl|widekl|lwp|movdir.*|mwaitx|pconfig|pku|ptwrite|rdpid|rdpru|rtm|serialize|sgx|"
        "shstk|tsxldtrk|uintr|usermsr|waitpkg|wbnoinvd|xsave(c|opt|s)",
    },
    "aarch64": {
        "in every Linux system": "fp-armv8|neon",
        "names for sets of others": r"all|crypto|v[89].*|sve2-.*",
        "CPUs, for tuning": r"a\d+.*|ampere.*|apple-.*|c1-.*|carmel|cortex-.*|exynos.*|falkor|kryo|"
        r"fujitsu.*|neoverse.*|olympus|oryon-1|saphira|thunderx.*|tsv110",
        "tuning and hardening": r"(addr|aggressive|alternate|alu|arith|ascend|avoid|balance|call|"
        r"cmp|disable|enable|execute|fix|force|fuse|harden|ldp|max|no|outline|predictable|reserve|"
        r"slow|store|stp|strict|tagged|use|zcm|zcz)-.*|fmv|prfm-slc-target",
        "only in streaming mode": r"sme-.*|sme2p\d|ssve-.*",
        "only by intrinsics that Linux has no bit for here": "f8f..mm|sve-aes2|sve-b16mm|"
        "sve-f16f32mm|lsui|ls64|lscp|hbc|cpa|mops-go",
        "for the system, or with its leave": "CONTEXTIDREL2|am|amvs|brbe|btie?|ccdp|ccidx|ccpp|chk|"
        "clrbhb|cmh|d128|dit|ecv|el2vmsa|el3|ete|fgt|fpac|gcie|gcs|hcx|ite|lor|mec|mpam.*|mte.*|nmi|"
        "nv|occmo|pan.*|pauth.*|pcdphint|perfmon|poe2|pops|predres|ras.*|rme|sb|sel2|spe.*|ssbs|tev|"
        "the|tlb.*|tpidr.*|trace.*|trbe|uaops|vh|wfxt|xs",
    },
    "riscv64": {
        "in every Linux system": "64bit|[imafdc]|zaamo|zalrsc|zca|zcd|zicsr|zifencei|zmmul|zvl32b|"
        "unaligned-scalar-mem",
        "only for 32 bits": "32bit|e|zcf|zclsd|zilsd.*|xcv.*|xq.*|xwchc",
        "names for sets of others": "b|zce|zk[ns]?|zvk[ns][cg]?|rv.*",
        "hints and promises": "za(64|128)rs|zama16b|zic64b|zicbop|zicc.*|zihint.*|zv?kt",
        "tuning and hardening": r".*fusion|.*heuristic|(disable|no|optimized|prefer|reserve|short|"
        r"use)-.*|andes45|dlen-.*|exact-asm|forced-atomics|log-vrgather|mips-p8700|permissive-.*|"
        r"predictable-.*|relax|save-restore|sifive7|single-.*|tagged-globals|ventana-veyron|vl-.*|"
        "vxrm-.*",
        "experiments, which no shader gets unasked": "experimental.*",
        "only by vendors' intrinsics": "xandesv(dot|packfph|sint.*)|xmipsexectl|xsf.*|xsifive.*|"
        "xsmtvdot|xthead(cmo|sync|vdot)",
        "for the system, or with its leave": "h|s[dhmsuv][a-z0-9]+|zawrs|zcmop|zimop|zicbo[mz]|"
        "zicntr|zihpm|zkr",
    },
}


def requires(architecture, name="", *features):
    target = resolved(CpuOptions(f"{architecture}-linux-gnu", name, features))
    return set(required_features(machine_for(target)))


@pytest.mark.parametrize("architecture", HARMLESS)
def test_each_of_llvms_features_is_checked_or_switched_off_or_harmless(architecture):
    script = (  # LLVM prints its list once in a process.
        "from halbuild.toolchain import llvm\n"
        f"llvm.target_machine(llvm.Machine('{architecture}-linux-gnu', 'help'), 'none')"
    )
    listing = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    known = set(re.findall(r"^  (\S+) +- ", listing.split("Available features")[-1], re.MULTILINE))
    own = options._ARCHITECTURES[architecture]
    handled = cpu_features.detectable(architecture) | set(own.undetectable.split())
    assert set(own.on_request.split()) < handled < known
    harmless = re.compile("|".join(HARMLESS[architecture].values()))
    assert sorted(name for name in known - handled if not harmless.fullmatch(name)) == []


@pytest.mark.parametrize("architecture", HARMLESS)
def test_every_feature_that_is_on_is_found_and_the_baseline_has_none(architecture):
    every = cpu_features.detectable(architecture)
    machine = machine_for(resolved(CpuOptions(f"{architecture}-linux-gnu", "", tuple(every))))
    assert options._enabled(machine, every) == every
    assert options._enabled(options.baseline(f"{architecture}-linux-gnu"), every) == set()


@pytest.mark.parametrize(
    ("architecture", "name", "present", "absent"),
    [
        ("x86_64", "arrowlake", "avxifma avxneconvert avxvnniint8", "aes avx512f"),
        ("x86_64", "diamondrapids", "avx10.2 ndd push2pop2", "amx-tile"),
        ("aarch64", "neoverse-v1", "sha3 complxnum lse2 rcpc-immo", "sve2 aes"),
        ("aarch64", "cortex-a72", "crc", "aes sha2"),
        ("riscv64", "spacemit-x60", "v zvl256b zicond", "zvl128b zvl512b zve64d"),
        ("riscv64", "sifive-x280", "zvl512b", "zvl256b"),
        ("riscv64", "veyron-v1", "zba", "xventanacondops"),
    ],
)
def test_a_cpus_name_requires_what_llvm_may_use_unasked(architecture, name, present, absent):
    found = requires(architecture, name)
    assert set(present.split()) <= found and found.isdisjoint(absent.split())


def test_a_feature_that_a_target_names_is_required():
    assert requires("aarch64", "cortex-a72", "aes") == {"aes", "crc"}
    assert requires("riscv64", "", "xtheadba") == {"xtheadba"}
    assert requires("riscv64", "", "v") == {"v"}


def test_a_feature_that_linux_does_not_show_is_not_used_unasked(project):
    select = "define void @k(ptr %p, i32 %x, i32 %y, i32 %z) {\n%c = icmp eq i32 %x, 0\n"
    project.write(
        "k.ll", select + "%v = select i1 %c, i32 %y, i32 0\nstore i32 %v, ptr %p\nret void}"
    )
    project.write("c.c", "#include <halbuild/kernel.h>\nHALBUILD_KERNEL(c) {}")
    target = "backend: llvm-cpu, triple: riscv64-linux-gnu, cpu: veyron-v1"
    project.spec(
        "defaults: {layout: {}}\nexecutables: {k: k.ll, c: c.c}",
        f"{{plain: {{{target}}}, named: {{{target}, features: [xventanacondops]}}}}",
    )
    assert project.build("--dump-intermediates").err == ""
    listings = project.files("build/intermediates")
    using = [name for name, text in listings.items() if b"vt.maskc" in text]
    assert using == ["m_k_named.translate.s"]


def test_the_host_target_leaves_out_what_the_cpus_name_promises_and_linux_denies(monkeypatch):
    flags = frozenset(["crc32", "atomics", "asimdrdm", "asimddp", "asimdhp"])
    monkeypatch.setattr(options, "host_architecture", lambda: "aarch64")
    monkeypatch.setattr(options, "host_cpu", lambda: cpu.Cpu("aarch64", "", flags))
    monkeypatch.setattr(options.binding, "get_host_cpu_name", lambda: "neoverse-v1")
    features = options.binding.FeatureMap(neon=True)
    monkeypatch.setattr(options.binding, "get_host_cpu_features", lambda: features)
    assert requires("aarch64", "host") == {"crc", "lse", "rdm", "dotprod", "fullfp16"}


def test_a_risc_v_cpu_has_every_vector_length_up_to_its_own(monkeypatch):
    monkeypatch.setattr(cpu, "architecture", lambda: "riscv64")
    monkeypatch.setattr(cpu.Path, "read_text", lambda *_, **__: "isa\t: rv64imafdcv_zba\n")
    monkeypatch.setattr(cpu, "_function", lambda code: lambda *_: [32, 0, 0, 0])
    found = cpu.host_cpu.__wrapped__()
    assert [found.has(f"zvl{bits}b") for bits in (128, 256, 512)] == [True, True, False]


@pytest.mark.parametrize(
    ("code", "architecture", "assembly"),
    [
        (
            cpu.CPUID,
            "x86_64",
            "push %rbx; mov %rdx, %r8; mov %edi, %eax; mov %esi, %ecx; cpuid; mov %eax, (%r8); "
            "mov %ebx, 4(%r8); mov %ecx, 8(%r8); mov %edx, 12(%r8); pop %rbx; ret",
        ),
        (cpu.XGETBV, "x86_64", "mov %rdx, %r8; mov %edi, %ecx; xgetbv; mov %eax, (%r8); ret"),
        (cpu.READ_VLENB, "riscv64", "csrr a0, vlenb; sw a0, 0(a2); ret"),
    ],
    ids=["cpuid", "xgetbv", "vlenb"],
)
def test_the_machine_code_that_asks_the_cpu_is_what_its_assembly_gives(
    code, architecture, assembly
):
    assert code in clang.assemble(assembly, "ask.s", ["-triple", f"{architecture}-linux-gnu"])


def test_a_sapphire_rapids_does_not_get_the_code_for_an_arrow_lake(build_package):
    targets = (
        f"{name}: {{backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: {name}}}"
        for name in ("arrowlake", "alderlake")
    )
    spec = f"targets: {{{', '.join(targets)}}}\nexecutables: {{k: k.comp}}"
    flags = {cpu_features.linux_name("x86_64", f) for f in requires("x86_64", "sapphirerapids")}
    device = LocalDevice(cpu=cpu.Cpu("x86_64", "Xeon", frozenset(flags)))
    module = runtime.load(build_package({"m.yaml": spec, "k.comp": kernel()}), device)
    assert module.variant("k").targets == ("alderlake",)
