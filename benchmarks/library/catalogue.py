"""Which variants the library has. The families and their shares follow ggml's Vulkan shaders."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from benchmarks.library.formats import CODED, FLOATS, GROUPED, QUANTISED

Defines = dict[str, str]

ACTIVATIONS = [f"act{n}" for n in range(28)]


@dataclass(frozen=True)
class Variant:
    name: str
    source: str
    template: str
    defines: Defines
    optimize: bool = True
    env: str = "vulkan1.2"


_QUANTISED = [each.name for each in QUANTISED]
_ALL = [*FLOATS, *_QUANTISED]
_ROUTES = {
    "": {},
    "_routed": {"ROUTED": "1"},
    "_ballot": {"ROUTED": "1", "ROUTED_BY_BALLOT": "1"},
}
_ACCUMULATORS = {
    "": {"ACC_TYPE": "float"},
    "_acc16": {"ACC_TYPE": "float16_t", "ACC_MAX": "float16_t(65504.0)"},
}
_HALF = {"FLOAT_TYPE": "float16_t", "FLOAT_VEC2": "f16vec2"}
_UNITS = {
    "": _HALF,
    "_fp32": {"FLOAT_TYPE": "float", "FLOAT_VEC2": "vec2"},
    "_paired": _HALF | {"PAIRED": "1"},
    "_shuffled": _HALF | {"SHUFFLED": "1"},
}
_REDUCTIONS = {"": {}, "_subgroup": {"SUBGROUP_ADD": "1"}, "_one": {"ONE_SUBGROUP": "1"}}

# Template -> how many sources have 1, 2, 4 and 8 variants.
_SMALL = {
    "map": (26, 6, 2, 0),
    "zip": (6, 4, 4, 4),
    "norm": (10, 7, 3, 0),
    "prefix": (6, 2, 0, 0),
    "stencil": (2, 2, 4, 4),
    "rotate": (0, 0, 4, 0),
}


def variants() -> list[Variant]:
    return [*_matrix_products(), *_vector_products(), *_conversions(), *_small_kernels()]


def _weights(name: str) -> Defines:
    return {f"FORMAT_{name.upper()}": "1", "D_TYPE": "float"}


def _matrix_products() -> Iterator[Variant]:
    for route, a, b, unit, acc in product(_ROUTES, _ALL, FLOATS, _UNITS, _ACCUMULATORS):
        if (unit == "_fp32" and acc) or (unit == "_shuffled" and route == "_routed"):
            continue
        defines = _ROUTES[route] | _weights(a) | _UNITS[unit] | _ACCUMULATORS[acc]
        defines |= {"B_TYPE": FLOATS[b], "LOAD_WIDTH": "8" if a[0] in "fsc" else "4"}
        defines |= {"B_VEC4": "vec4" if b == "f32" else "f16vec4"}
        optimize = unit in ("", "_fp32")
        yield Variant(f"gemm{route}_{a}_{b}{unit}{acc}", "gemm", "gemm", defines, optimize)
    for route, a, acc in product(["", "_ballot"], _ALL, _ACCUMULATORS):
        defines = _ROUTES[route] | _weights(a) | _ACCUMULATORS[acc] | {"B_TYPE": "float16_t"}
        name = f"direct{route}_{a}{acc}"
        yield Variant(name, "gemm_direct", "gemm_direct", defines, env="vulkan1.3")
    for route, a, b in product(_ROUTES, _QUANTISED[:12], FLOATS):
        defines = _ROUTES[route] | _weights(a) | _ACCUMULATORS[""]
        defines |= {"B_TYPE": FLOATS[b], "INTEGER": "1"}
        yield Variant(f"igemm{route}_{a}_{b}", "gemm_integer", "gemm_direct", defines)
    for a, acc in product(_ALL, _ACCUMULATORS):
        defines = _weights(a) | _ACCUMULATORS[acc]
        yield Variant(f"attention_{a}{acc}", "attention", "attention", defines)


def _vector_products() -> Iterator[Variant]:
    own_source = [each.name for each in [*GROUPED[2:6], *CODED[2:]]]
    operands = [("", "f32"), ("", "f16"), ("_routed", "f32")]
    for a, (route, b), reduction in product(_ALL, operands, _REDUCTIONS):
        defines = _ROUTES[route] | _weights(a) | _REDUCTIONS[reduction] | {"B_TYPE": FLOATS[b]}
        source = f"gemv_{a}" if a in own_source else "gemv"
        yield Variant(f"gemv{route}_{a}_{b}{reduction}", source, "gemv", defines)
    for route, a, reduction in product(["", "_routed"], _QUANTISED[:14], _REDUCTIONS):
        defines = _ROUTES[route] | _weights(a) | _REDUCTIONS[reduction]
        defines |= {"B_TYPE": "float", "INTEGER": "1"}
        yield Variant(f"igemv{route}_{a}{reduction}", "gemv_integer", "gemv", defines)


def _conversions() -> Iterator[Variant]:
    for a in _QUANTISED:
        defines = _weights(a) | {"D_TYPE": "float16_t"}
        yield Variant(f"expand_{a}", f"expand_{a}", "gather", defines)
    for a, d, index in product(_ALL, FLOATS, ["int", "uint16_t"]):
        defines = _weights(a) | {"D_TYPE": FLOATS[d], "INDEX_TYPE": index}
        yield Variant(f"gather_{a}_{d}_{index[:3]}", "gather", "gather", defines)
    for op, a in product(ACTIVATIONS, FLOATS):
        defines = {"OP": op, "A_TYPE": FLOATS[a], "D_TYPE": FLOATS[a]}
        yield Variant(f"{op}_{a}", "unary", "unary", defines)


def _small_kernels() -> Iterator[Variant]:
    for template, counts in _SMALL.items():
        freedoms = [free for free, count in enumerate(counts) for _ in range(count)]
        for number, free in enumerate(freedoms):
            for types in product(FLOATS, repeat=free):
                defines = dict.fromkeys(["A_TYPE", "D_TYPE", "B_TYPE"], "float")
                defines |= zip(defines, map(FLOATS.__getitem__, types), strict=False)
                source = f"{template}{number}"
                name = "_".join([source, *types])
                yield Variant(name, source, template, defines, optimize=template != "rotate")
