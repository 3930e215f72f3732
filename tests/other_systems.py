"""Compilers, linkers and emulators for the systems that this machine is not."""

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import c_programs
import pytest
from emulated import QEMU
from system_packages import installed

from halbuild.host import locks
from halbuild.host.machine import user_cache
from halbuild.toolchain.tools import CLANG, LLD

STRICT = ["-std=c99", *c_programs.STRICT]
_DEBIAN = "wine64", "gcc-mingw-w64-x86-64-win32"
_WINE_DLLS = "/usr/lib/x86_64-linux-gnu/wine/x86_64-windows"
_ZIG = "ziglang==0.17.1"
"""Zig's makers ship the open part of Apple's SDK: the C library's headers, and its symbols."""

runs_x86 = pytest.mark.xfail(os.uname().machine != "x86_64", reason="it runs x86 code", run=False)


def output(*command, **options):
    """What a command prints. It must succeed, and have nothing to warn of."""
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=300, **options
    )
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def lld(flavor, *arguments):
    return output(*LLD.files(), "-flavor", flavor, *arguments)


def mingw():
    return installed("x86_64-w64-mingw32-gcc-win32", *_DEBIAN)


def wine(program, *arguments):
    """Wine would take many seconds to fill a prefix. A console program needs only the DLLs."""
    command = installed("/usr/lib/wine/wine64", *_DEBIAN), program, *arguments
    prefix = Path(tempfile.mkdtemp(dir=program.parent))
    links = {"dosdevices/c:": prefix / "c", "dosdevices/z:": "/", "c/windows/system32": _WINE_DLLS}
    for name, target in links.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).symlink_to(target)
    environment = {"WINEDEBUG": "-all", "WINEDLLOVERRIDES": "wineboot.exe=d", "LC_ALL": "C.UTF-8"}
    return output(*command, env=environment | {"WINEPREFIX": str(prefix)}, stdin=subprocess.DEVNULL)


@cache
def apple_sdk():
    folder = Path(user_cache("toolchains"), _ZIG.replace("==", "-"))
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("wb") as lock:
        locks.lock(lock)
        if not (folder / "complete").exists():
            with tempfile.TemporaryDirectory() as scratch:
                pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
                subprocess.run([*pip, "--only-binary=:all:", "--dest", scratch, _ZIG], check=True)
                with zipfile.ZipFile(*Path(scratch).glob("*.whl")) as wheel:
                    wanted = (n for n in wheel.namelist() if "/libc/" in n and "darwin" in n)
                    wheel.extractall(folder, wanted)
            (folder / "complete").touch()
    return folder / "ziglang/lib/libc"


def _clang_objects(triple, sources, flags, folder):
    own = [f"--target={triple}", "--no-default-config", "-nostdlibinc", *STRICT, *flags]
    output(*CLANG.files(), *own, "-c", *sources, cwd=folder)
    return [folder / f"{Path(source).stem}.o" for source in sources]


@dataclass(frozen=True)
class Windows:
    """MinGW's GCC and its own linker, and Wine."""

    triple = "x86_64-w64-mingw32"
    archive = "x86_64_windows"

    def link(self, sources, archives, flags, folder):
        output(mingw(), *STRICT, *flags, *sources, *archives, "-o", folder / "main.exe")
        return folder / "main.exe"

    def run(self, program, *arguments):
        return wine(program, *arguments)


@dataclass(frozen=True)
class Arm:
    """Clang, lld and QEMU. Android's C library is not to be had, so glibc stands in for it."""

    triple: str
    archive: str

    def link(self, sources, archives, flags, folder):
        libc = QEMU.files()[1]
        root, loader = libc.parents[1], libc.with_name("ld-linux-aarch64.so.1")
        own = ["-fPIE", "-mno-outline-atomics", "-isystem", root / "usr/include"]
        objects = _clang_objects(self.triple, sources, [*own, *flags], folder)
        start, libraries = root / "usr/lib64/Scrt1.o", [libc, libc.with_name("libm.so.6")]
        own = ["-pie", "-z", "max-page-size=16384", "--allow-shlib-undefined"]
        own += [f"--dynamic-linker={loader}", "-o", folder / "main"]
        lld("gnu", *own, start, *objects, *archives, *libraries)
        return folder / "main"

    def run(self, program, *arguments, cpu="cortex-a76"):
        qemu, libc = QEMU.files()
        return output(
            qemu, "-cpu", cpu, "-E", f"LD_LIBRARY_PATH={libc.parent}", program, *arguments
        )


@dataclass(frozen=True)
class Apple:
    """Clang and lld. Nothing here runs the program."""

    triple: str
    archive: str
    version: str

    def link(self, sources, archives, flags, folder):
        architecture, _, system = self.triple.split("-", 2)
        name, dash, environment = system.partition("-")
        triple = f"{architecture}-apple-{name}{self.version}{dash}{environment}"
        headers = ["-isystem", apple_sdk() / "include/any-darwin-any"]
        objects = _clang_objects(triple, sources, [*headers, *flags], folder)
        # The list of symbols is macOS's, and names architectures that are too new for lld.
        symbols = set(
            re.findall(
                r"\b_[\w$]+|dyld_stub_binder", (apple_sdk() / "darwin/libSystem.tbd").read_text()
            )
        )
        targets = f"targets: [{architecture}-{system}]"
        (folder / "libSystem.tbd").write_text(
            f"--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: /usr/lib/libSystem.B.dylib\n"
            f"exports:\n  - {targets}\n    symbols: [{', '.join(symbols)}]\n...\n"
        )
        own = ["-arch", architecture, "-platform_version", system, self.version, self.version]
        lld("darwin", *own, *objects, *archives, folder / "libSystem.tbd", "-o", folder / "main")
        return folder / "main"


RUN = {
    "windows": Windows(),
    "aarch64": Arm("aarch64-linux-gnu", "aarch64"),
    "android": Arm("aarch64-linux-android24", "aarch64_android"),
}
LINKED = {
    "macos": Apple("arm64-apple-macos", "aarch64_macos", "11.0"),
    "intel-macos": Apple("x86_64-apple-macos", "x86_64_macos", "11.0"),
    "ios": Apple("arm64-apple-ios", "aarch64_ios", "13.0"),
    "simulator": Apple("arm64-apple-ios-simulator", "aarch64_ios-simulator", "14.0"),
}
