"""Where a CPU shows each feature, in the words that `halbuild_cpu_word` reads in static.h."""

from collections.abc import Iterable

WORDS = 8

_Bits = dict[str, int]

# For each word, LLVM's name for a feature -> its bit.
_WORDS: dict[str, tuple[_Bits, ...]] = {
    "x86_64": (
        {"sse3": 0, "ssse3": 9, "fma": 12, "sse4.1": 19, "sse4.2": 20, "movbe": 22}
        | {"popcnt": 23, "xsave": 26, "avx": 28, "f16c": 29},
        {"bmi": 3, "avx2": 5, "bmi2": 8, "avx512f": 16, "avx512dq": 17, "avx512ifma": 21}
        | {"avx512cd": 28, "avx512bw": 30, "avx512vl": 31},
        {"avx512vbmi": 1, "avx512vbmi2": 6, "gfni": 8, "avx512vnni": 11, "avx512bitalg": 12}
        | {"avx512vpopcntdq": 14},
        {"avx512fp16": 23},
        {"avxvnni": 4, "avx512bf16": 5},
        {"egpr": 21},
        {"lzcnt": 5, "sse4a": 6, "xop": 11, "fma4": 16, "tbm": 21},
        # The system must also save the registers. It enables AVX-512's three parts together.
        {"avx": 2, "avx512f": 7, "egpr": 19},
    ),
    "aarch64": (
        {"crc": 7, "lse": 8, "fullfp16": 10, "rdm": 12, "rcpc": 15, "dotprod": 20, "sve": 22}
        | {"fp16fml": 23},
        {"sve2": 1, "i8mm": 13, "bf16": 14},
    ),
    "riscv64": ({"v": 21}, {"zba": 3, "zbb": 4, "zbs": 5, "zfh": 27, "zvfh": 30}),
}


def masks(architecture: str, features: Iterable[str]) -> list[int]:
    """The bits that must be set in each word."""
    words = [0] * WORDS
    for feature in features:
        places = [(n, bits) for n, bits in enumerate(_WORDS[architecture]) if feature in bits]
        assert places, feature
        for n, bits in places:
            words[n] |= 1 << bits[feature]
    return words
