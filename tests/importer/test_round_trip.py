"""Whatever the commands, the spec reads back as exactly those commands."""

import os
import random
import shlex
from itertools import combinations, product

import pytest

ROUNDS = int(os.environ.get("HALBUILD_FUZZ_ROUNDS", "80"))

VALUES = ["", "[[unroll]]", "clamp(X, A, B)", "null", "~", "010", "1.10", "no", "{1, 2}", "-", "é"]
VALUES += [
    "a: b",
    "a #b",
    "'",
    '"s"',
    "*p",
    "&a",
    "!x",
    "<<",
    "a\tb",
    "w\u2028x\x85y",
    "- 1",
    "\\n",
]
VALUES += ["{src}", "{kernel}", "{a}", "{b:upper}", "{variant}", "{target}", "f32", "F16", "8", "1"]
WORDS = [
    ["_f32", "_f16", "_bf16", "_q4_0", "_q4_k"],
    ["", "_id", "_id_sub"],
    ["_t8", "_t16", "_t32"],
    ["", "_f16", "_f32"],
    ["-8", "-16", ".x2", "_null"],
    ["Wide", "Tall", ""],
    ["_a b", "_*", "_[x]", "_c"],
]
MACROS = ["A", "B", "TILE", "TARGET", "null", "F(x, y)", "IS_F16", "IS_F32"]
SETTINGS = {
    "optimize": {"none": "-O0", "size": "-Os", "performance": "-O"},
    "env": {f"vulkan1.{n}": f"--target-env=vulkan1.{n}" for n in (0, 2, 3)},
    "flags": {(): "", ("nan-clamp",): "-fnan-clamp"},
    "include_dirs": {("sub",): "-Isub", ("my kernels", "sub"): "-I 'my kernels' -Isub", (): ""},
    "language": {
        ("glsl", None): "",
        ("hlsl", None): "-xhlsl",
        ("hlsl", "f32"): "-xhlsl -fentry-point=f32",
    },
}
FOLDER = "a rather long way/to the shaders"


def generated_library(rng):
    """What a generator's loops would give, with holes and exceptions."""
    library = {}
    varying = rng.sample(list(SETTINGS), rng.randint(0, 3))
    for op in rng.sample(["add", "add_id", "mul", "norm", "MatMul"], rng.randint(1, 4)):
        if not library or rng.random() < 0.5:
            axes = [
                rng.sample(w, rng.randint(2, len(w))) for w in rng.sample(WORDS, rng.randint(0, 3))
            ]
            rules = [rule(rng, axes, key) for key in [*varying, *rng.sample(MACROS, 4)]]
            holes, by_axis = rng.choice([0, 0, 0.2]), rng.random() < 0.3
        for cell in product(*axes):
            if not library or rng.random() >= holes:
                keys = {key: next(iter(choices)) for key, choices in SETTINGS.items()}
                keys |= dict(filter(None, (each(cell) for each in rules)))
                keys["source"] = f"{FOLDER}/{op}{cell[0] if by_axis and cell else ''}.comp"
                library.setdefault((op + "".join(cell)).casefold(), (op + "".join(cell), keys))
    return dict(library.values())


def rule(rng, axes, key):
    """Gives a cell a key and its value, or None."""
    choices = list(SETTINGS.get(key, [*rng.sample(VALUES, 3), None]))
    looks_at = rng.sample(range(len(axes)), min(len(axes), rng.randint(0, 2)))
    style = rng.choice(
        ["table", "table", "value", "name"] if looks_at and key in "AB" else ["table"]
    )
    table = {}

    def apply(cell):
        word = "".join(
            c for c in "".join(cell[i] for i in looks_at[:1])[1:] if c.isalnum() or c == "_"
        )
        if style == "table" or rng.random() < 0.03:
            value = table.setdefault(tuple(cell[i] for i in looks_at), rng.choice(choices))
            return None if value is None else (key, value)
        return (key, f"op({word.lstrip('t')})") if style == "value" else (f"IS_{word.upper()}", "1")

    return apply


def command(name, keys):
    settings = [choices[keys[key]] for key, choices in SETTINGS.items()]
    defines = [f"-D{key}={keys[key]}" for key in keys if key not in (*SETTINGS, "source")]
    return " ".join(["glslc", *settings, shlex.join([*defines, keys["source"], f"-o{name}.spv"])])


def as_keys(variant):
    source = variant.source
    return dict(source.defines) | {
        "source": source.path,
        "optimize": variant.optimize,
        "env": variant.target.options.env,
        "flags": source.flags,
        "include_dirs": source.include_dirs,
        "language": (source.language, source.entry_point),
    }


def family_library(rng):
    """Many sources that repeat parts of a few axes, sets of defines and rules about names."""
    types = [
        "f16",
        "f32",
        "bf16",
        "q4_0",
        "q4_1",
        "q4_k",
        "q5_0",
        "q5_k",
        "q8_0",
        "iq2_s",
        "iq2_xs",
    ]
    types += ["iq3_s", "q6_k"]
    slow, new = rng.sample(["bf16", "_cm", "_k", "norm", "q4"], 2)
    base = dict(zip("CDEFG", rng.sample(VALUES, 5), strict=True))
    library = {}
    for op in rng.sample(["add", "mul", "mul_mat", "norm", "rms_norm", "rope", "copy", "sum"], 6):
        own = rng.sample(types, rng.choice([1, 2, 4, 9, 13]))
        special = {t: f"_{t}" for t in rng.sample(own, rng.choice([0, len(own) // 2]))}
        words = rng.sample(["_id", "_cm", "_acc16"], rng.randint(0, 3))
        wide, holes = rng.sample(types, 4), rng.choice([0, 0.1])
        shared = base if rng.random() < 0.8 else {}
        for kind, *suffixes in product(own, *(["", word] for word in words)):
            name = f"k_{op}_{kind}{''.join(suffixes)}"
            if library and rng.random() < holes:
                continue
            keys = {key: next(iter(choices)) for key, choices in SETTINGS.items()} | shared
            keys |= {f"IS_{kind.upper()}": "1", "WIDTH": "8" if kind in wide else "4"}
            keys |= {word[1:].upper(): "1" for word in suffixes if word}
            keys["optimize"] = "none" if slow in name or rng.random() < 0.003 else "performance"
            keys["env"] = "vulkan1.3" if new in name else "vulkan1.2"
            library[name] = keys | {"source": f"{op}{special.get(kind, '')}.comp"}
    return library


@pytest.mark.parametrize(
    ("generate", "rounds", "forms"),
    [
        (
            generated_library,
            ROUNDS,
            ["\naxes:", "exclude:", "when:", ':upper}": 1', ": null", '"!', "vars:"],
        ),
        (family_library, ROUNDS // 5, ["{executable: ", "<<: *", "_types[", "q4_*", "}.comp"]),
    ],
    ids=["loops", "families"],
)
def test_random_libraries_survive_a_round_trip(importer, project, generate, rounds, forms):
    specs = ""
    for seed in range(rounds):
        library = generate(random.Random(seed))
        for source in {keys["source"] for keys in library.values()}:
            project.write(source, "")
        variants = importer.variants("\n".join(map(command, library, library.values())).encode())
        assert len(variants) == len(library), f"seed {seed}"
        assert {v.executable: as_keys(v) for v in variants} == library, f"seed {seed}"
        specs += (project / "m.yaml").read_text()
    assert [form for form in forms if form not in specs] == []


def test_irregular_names_and_a_triangular_matrix_survive_a_round_trip(importer):
    rng = random.Random(0)
    library = {f"s{rng.getrandbits(40):x}": ("a.comp", {"ID": str(n)}) for n in range(200)}
    for m, n in combinations(range(1, 13), 2):
        library[f"tile_m{m}_n{n}"] = "b.comp", {"M": str(m), "N": str(n), "AREA": str(m * n)}
    lines = (
        f"glslc {source} -o {name}.spv " + " ".join(f"-D{k}={v}" for k, v in defines.items())
        for name, (source, defines) in library.items()
    )
    assert importer.sources("\n".join(lines)) == library


GEMM = """\
defines: {NDEBUG: ""}

targets:
  vk10: {backend: vulkan-spirv, env: vulkan1.0}

axes:
  a_types:
    f16: {defines: {A_TYPE: float16_t}}
    f32: {defines: {A_TYPE: float}}
    i8: {defines: {A_TYPE: int8_t}}

executables:
  "gemm_{a_type}_{b}{acc16}":
    source: gemm.comp
    defines: {"B_{b:upper}": 1}
    matrix:
      a_type: a_types
      b: [q4, q5, q8]
      acc16: {"": {}, _acc16: {defines: {ACC: half}}}
    exclude: [{a_type: f32, acc16: _acc16}]

  "gemv_{a_type}_{b}{acc16}":
    source: gemv.comp
    defines: {"B_{b:upper}": 1}
    matrix:
      a_type: a_types
      b: [q4, q5, q8]
      acc16: {"": {}, _acc16: {defines: {ACC: half}}}
    when: [{match: {a_type: i8, b: q8}, defines: {DOT4: ""}}]
"""


def test_a_generators_loops_are_recovered_as_a_matrix(importer, project):
    lines = []
    types = {"f32": "float", "f16": "float16_t", "i8": "int8_t"}
    for op, a, b, acc in product(["gemm", "gemv"], types, ["q4", "q5", "q8"], ["", "_acc16"]):
        project.write(f"{op}.comp", "")
        flags = f"-DNDEBUG -DA_TYPE={types[a]} -DB_{b.upper()}=1" + " -DACC=half" * bool(acc)
        flags += " -DDOT4" * (op == "gemv" and (a, b) == ("i8", "q8"))
        if not (a == "f32" and acc and op == "gemm"):
            lines.append(f"glslc -O {flags} {op}.comp -o {op}_{a}_{b}{acc}.spv")
    assert importer.run("\n".join(lines)).out == GEMM


LIBRARY = """\
targets:
  vk10: {backend: vulkan-spirv, env: vulkan1.0}

defaults:
  when: [{match: {executable: "*_bf16*"}, optimize: none}]

x-defines:
  - &f32 {ACC: float, IN: float, OUT: float, VEC: vec4}

axes:
  weights_types: [bf16, f16, f32, q2_k, q3_k, q4_0, q4_1, q4_k, q5_0, q8_0]

executables:
  "copy_{weights}":
    source: copy.comp
    defines: {"WEIGHTS_{weights:upper}": 1}
    matrix: {weights: "weights_types[!*_k]"}

  "gemv_{weights}{subgroup}":
    source: gemv.comp
    defines: {"WEIGHTS_{weights:upper}": 1}
    matrix:
      weights: weights_types
      subgroup: {"": {}, _subgroup: {defines: {USE_SUBGROUP_ADD: 1}}}
    when: [{match: {weights: "*_k"}, source: "gemv_{weights}.comp"}]

  norm_f32: {source: norm.comp, defines: *f32}
  pad_f32: {source: pad.comp, defines: *f32}
  roll_f32: {source: roll.comp, defines: *f32}
  scale_f32: {source: scale.comp, defines: *f32}
  sum_f32: {source: sum.comp, defines: *f32}

  "unpack_{weights}":
    source: "unpack_{weights}.comp"
    defines: {"WEIGHTS_{weights:upper}": 1}
    matrix: {weights: "weights_types[q*]"}
"""


def test_a_library_gets_an_entry_for_each_source_shared_axes_and_rules(importer, project):
    types = ["bf16", "f16", "f32", "q2_k", "q3_k", "q4_0", "q4_1", "q4_k", "q5_0", "q8_0"]
    lines = []

    def compile_(name, source, flags):
        project.write(f"{source}.comp", "")
        optimize = "" if "bf16" in name else "-O"
        lines.append(f"glslc {optimize} {flags} {source}.comp -o {name}.spv")

    for op in ("norm", "pad", "roll", "scale", "sum"):
        compile_(f"{op}_f32", op, "-DIN=float -DOUT=float -DACC=float -DVEC=vec4")
    for kind in types:
        weights = f"-DWEIGHTS_{kind.upper()}=1"
        for suffix, flags in {"": "", "_subgroup": "-DUSE_SUBGROUP_ADD=1"}.items():
            source = f"gemv_{kind}" if kind.endswith("_k") else "gemv"
            compile_(f"gemv_{kind}{suffix}", source, f"{weights} {flags}")
        if kind.startswith("q"):
            compile_(f"unpack_{kind}", f"unpack_{kind}", weights)
        if not kind.endswith("_k"):
            compile_(f"copy_{kind}", "copy", weights)
    assert importer.run("\n".join(lines)).out == LIBRARY
