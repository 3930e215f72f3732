"""Every kernel under kernels/, and the variants in which it is built."""

from lowering.assembly import assembly
from lowering.differential import KERNELS, Kernel


def widths(*bits):
    return {str(width): {"defines": {"WIDTH": width}} for width in bits}


def layouts(*names):
    return {name: {"defines": {"LAYOUT": name}} for name in names}


def shapes(*sizes, **settings):
    return {
        "x".join(map(str, size)): {"defines": dict(zip("XYZ", size, strict=False)), **settings}
        for size in sizes
    }


INTEGERS, FLOATS = widths(8, 16, 32, 64), widths(16, 32, 64)
SPECIALISED = {
    0: 35,
    "N": 9,
    "BIAS": 12,
    "FLIP": True,
    "GAIN": -0.25,
    "WIDE": 2**40 + 3,
    "FINE": 1.3,
}

VARIANTS = {
    "types/integers": INTEGERS,
    "types/conversions": INTEGERS,
    "types/floats": FLOATS,
    "types/matrices": FLOATS,
    "memory/layouts": layouts("std140", "std430", "scalar"),
    "memory/narrow_layouts": layouts("std430", "scalar"),
    "memory/row_major": layouts("std140", "scalar"),
    "constants/specialisation": {"defaults": {}, "set": {"specialize": SPECIALISED}},
    "workgroup/built_ins": shapes(
        (1, 1, 1), (13, 1, 1), (3, 5, 2), (1, 1, 9), (8, 3, 2), (4, 4, 1), workgroups=(2, 3, 2)
    ),
    "workgroup/barriers_in_loops": {str(n): {"defines": {"SIZE": n}} for n in (1, 23, 256)},
    "workgroup/tiled_matmul": {
        "5": {"defines": {"TILE": 5}, "workgroups": (5, 5, 1)},
        "16": {"defines": {"TILE": 16}, "workgroups": (2, 2, 1)},
    },
    "workgroup/atomics": widths(32, 64),
    "subgroup/basic": shapes((64, 1), (43, 1), (3, 1), (32, 2), (5, 7)),
    "subgroup/integer_arithmetic": INTEGERS,
    "subgroup/float_arithmetic": FLOATS,
    "library/common": FLOATS,
    "library/geometry": FLOATS,
    "library/exponential": widths(16, 32),
    "library/circular": widths(16, 32),
}


def _kernels(source):
    stem = f"{source.parent.name}/{source.stem}"
    text = source.read_text("utf-8")
    text = assembly(text) if source.suffix == ".spvasm" else text
    for label, settings in VARIANTS.get(stem, {"": {}}).items():
        name = f"{source.stem}_{label}".rstrip("_")
        yield Kernel(name, stem + source.suffix, text, **settings)


FAMILIES = {
    folder.name: [kernel for source in sorted(folder.iterdir()) for kernel in _kernels(source)]
    for folder in sorted(KERNELS.iterdir())
    if folder.is_dir()
}
