"""How a static library asks Apple's systems and Windows for an Arm CPU's features.

The answers go into the bits that Linux uses. An x86 CPU answers for itself, on any system.
"""

from collections.abc import Mapping

from halbuild.backends.llvm_cpu.systems import System
from halbuild.embed.text import braced, string
from halbuild.host import cpu_features

_APPLE = {"crc": "hw.optional.armv8_crc32"} | {
    feature: f"hw.optional.arm.FEAT_{name}"
    for feature, name in (
        {"aes": "AES", "sha2": "SHA256", "sha3": "SHA3", "lse": "LSE", "lse2": "LSE2", "rdm": "RDM"}
        | {"fullfp16": "FP16", "fp16fml": "FHM", "bf16": "BF16", "dotprod": "DotProd"}
        | {"i8mm": "I8MM", "jsconv": "JSCVT", "complxnum": "FCMA", "fptoint": "FRINTTS"}
        | {"rcpc": "LRCPC", "rcpc-immo": "LRCPC2", "flagm": "FlagM", "altnzcv": "FlagM2"}
        | {"cssc": "CSSC", "sme": "SME", "sme2": "SME2"}
    ).items()
}
"""LLVM's name for a feature -> the argument of `sysctlbyname`."""

# Windows has no number for RDM, which every CPU with Armv8.2's dot products has.
_WINDOWS = {"aes": 30, "sha2": 30, "crc": 31, "lse": 34, "dotprod": 43, "rdm": 43, "jsconv": 44}
_WINDOWS |= {"rcpc": 45, "lse2": 62, "sha3": 64, "i8mm": 66, "fullfp16": 67, "bf16": 68}
"""The same for `IsProcessorFeaturePresent`."""


def shown_features(architecture: str, system: System) -> set[str]:
    if architecture != "aarch64" or system.object_format == "ELF":
        return cpu_features.detectable(architecture)
    return set(_WINDOWS if system.object_format == "COFF" else _APPLE)


def query_tables() -> dict[str, str]:
    """The rows that static.h has for each: a word, a bit's mask, and what to ask."""
    apple = {feature: string(name) for feature, name in _APPLE.items()}
    return {"apple_features": _rows(apple), "windows_features": _rows(_WINDOWS)}


def _rows(queries: Mapping[str, object]) -> str:
    return "\n".join(
        f"    {braced(word, f'{mask:#x}', query)},"
        for feature, query in queries.items()
        for word, mask in enumerate(cpu_features.masks("aarch64", [feature]))
        if mask
    )
