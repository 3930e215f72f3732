"""Where a CPU shows each feature, for the Python runtime and for static libraries.

The words are those that `halbuild_cpu_word` reads in the static library's header.
"""

from collections.abc import Iterable

WORDS = 8

APX = ("egpr", "ccmp", "cf", "ndd", "nf", "ppx", "push2pop2", "zu")
VECTOR_LENGTHS = {f"zvl{8 << n}b": n for n in range(3, 14)}
"""RISC-V's least lengths in bits -> the logarithm of that length in bytes."""

_Bits = dict[str, int]

# For each word, LLVM's name for a feature -> its bit.
_WORDS: dict[str, tuple[_Bits, ...]] = {
    "x86_64": (
        {"sse3": 0, "pclmul": 1, "ssse3": 9, "fma": 12, "sse4.1": 19, "sse4.2": 20, "movbe": 22}
        | {"popcnt": 23, "aes": 25, "xsave": 26, "avx": 28, "f16c": 29, "rdrnd": 30},
        {"bmi": 3, "avx2": 5, "bmi2": 8, "avx512f": 16, "avx512dq": 17, "rdseed": 18, "adx": 19}
        | {"avx512ifma": 21, "avx512cd": 28, "sha": 29, "avx512bw": 30, "avx512vl": 31},
        {"avx512vbmi": 1, "avx512vbmi2": 6, "gfni": 8, "vaes": 9, "vpclmulqdq": 10}
        | {"avx512vnni": 11, "avx512bitalg": 12, "avx512vpopcntdq": 14},
        {"avx512vp2intersect": 8, "avx512fp16": 23},
        {"sha512": 0, "sm3": 1, "sm4": 2, "raoint": 3, "avxvnni": 4, "avx512bf16": 5}
        | {"cmpccxadd": 7, "avxifma": 23, "movrs": 31},
        {"avxvnniint8": 4, "avxneconvert": 5, "avxvnniint16": 10} | dict.fromkeys(APX, 21),
        {"lzcnt": 5, "sse4a": 6, "xop": 11, "fma4": 16, "tbm": 21},
        # The system must also save the registers. It enables AVX-512's three parts together.
        # AVX10 has a version number in place of a bit, and is lent the highest of this word.
        {"avx": 2, "avx512f": 7, "avx10.2": 31} | dict.fromkeys(APX, 19),
    ),
    "aarch64": (
        {"aes": 3, "sha2": 6, "crc": 7, "lse": 8, "fullfp16": 10, "rdm": 12, "jsconv": 13}
        | {"complxnum": 14, "rcpc": 15, "sha3": 17, "sm4": 19, "dotprod": 20, "sve": 22}
        | {"fp16fml": 23, "lse2": 25, "rcpc-immo": 26, "flagm": 27},
        {"sve2": 1, "sve-aes": 2, "sve-bitperm": 4, "sve-sha3": 5, "sve-sm4": 6, "altnzcv": 7}
        | {"fptoint": 8, "f32mm": 10, "f64mm": 11, "i8mm": 13, "bf16": 14, "rand": 16, "sme": 23},
        {"cmpbr": 1, "fprcvt": 2, "sve2p2": 9},
        {"cssc": 2, "sve2p1": 4, "sme2": 5, "mops": 11, "sve-b16b16": 13, "rcpc3": 14}
        | {"lse128": 15, "lut": 17, "faminmax": 18, "fp8": 19, "fp8fma": 20, "fp8dot4": 21}
        | {"fp8dot2": 22},
    ),
    "riscv64": (
        {"v": 21},
        {"zba": 3, "zbb": 4, "zbs": 5, "zbc": 7, "zbkb": 8, "zbkc": 9, "zbkx": 10, "zknd": 11}
        | {"zkne": 12, "zknh": 13, "zksed": 14, "zksh": 15, "zvbb": 17, "zvbc": 18, "zvkb": 19}
        | {"zvkg": 20, "zvkned": 21, "zvknha": 22, "zvknhb": 23, "zvksed": 24, "zvksh": 25}
        | {"zfh": 27, "zfhmin": 28, "zvfh": 30, "zvfhmin": 31},
        {"zfa": 0, "ztso": 1, "zacas": 2, "zicond": 3, "zve32x": 5, "zve32f": 6, "zve64x": 7}
        | {"zve64f": 8, "zve64d": 9, "zcb": 12, "zfbfmin": 20, "zvfbfmin": 21, "zvfbfwma": 22}
        | {"zabha": 26, "zalasr": 27},
        VECTOR_LENGTHS,
    ),
}

# LLVM's name for a feature -> the name in /proc/cpuinfo, where they differ.
_LINUX_NAMES = {
    "x86_64": {"sse3": "pni", "sse4.1": "sse4_1", "sse4.2": "sse4_2", "bmi": "bmi1", "lzcnt": "abm"}
    | {"pclmul": "pclmulqdq", "rdrnd": "rdrand", "sha": "sha_ni", "avxvnni": "avx_vnni"}
    | {f"avx512{n}": f"avx512_{n}" for n in ("bf16", "bitalg", "fp16", "vbmi2", "vnni")}
    | {f"avx512{n}": f"avx512_{n}" for n in ("vpopcntdq", "vp2intersect")}
    | dict.fromkeys(APX, "apx"),
    "aarch64": {"crc": "crc32", "dotprod": "asimddp", "fp16fml": "asimdfhm", "fullfp16": "asimdhp"}
    | {"lse": "atomics", "lse2": "uscat", "rdm": "asimdrdm", "jsconv": "jscvt", "complxnum": "fcma"}
    | {"rcpc": "lrcpc", "rcpc-immo": "ilrcpc", "rcpc3": "lrcpc3", "altnzcv": "flagm2"}
    | {"fptoint": "frint", "rand": "rng", "f32mm": "svef32mm", "f64mm": "svef64mm"}
    | {"fp8": "f8cvt", "fp8fma": "f8fma", "fp8dot2": "f8dp2", "fp8dot4": "f8dp4"}
    | {f"sve-{n}": f"sve{n}" for n in ("aes", "b16b16", "bitperm", "sha3", "sm4")},
}


def detectable(architecture: str) -> set[str]:
    return {feature for bits in _WORDS.get(architecture, ()) for feature in bits}


def linux_name(architecture: str, feature: str) -> str:
    return _LINUX_NAMES.get(architecture, {}).get(feature, feature)


def masks(architecture: str, features: Iterable[str]) -> list[int]:
    """The bits that must be set in each word. A feature that is not `detectable` has none."""
    words = [0] * WORDS
    for feature in features:
        for n, bits in enumerate(_WORDS[architecture]):
            if feature in bits:
                words[n] |= 1 << bits[feature]
    return words


def shown_by(architecture: str, words: list[int]) -> set[str]:
    def is_shown(feature: str) -> bool:
        pairs = zip(masks(architecture, [feature]), words, strict=True)
        return all(word & mask == mask for mask, word in pairs)

    return set(filter(is_shown, detectable(architecture)))
