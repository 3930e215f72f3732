"""Whatever is done to a spec, reading it gives a library or a clean error that has a place."""

import os
import random
import re
from collections import Counter

import yaml

from halbuild.errors import UsageError

ROUNDS = int(os.environ.get("HALBUILD_FUZZ_ROUNDS", "800"))

SPEC = """
module: m
include: [part.yaml]
include_dirs: [inc]
defines: &common {A: 1, B: "{t}"}
link: {max_exports: 4}
debug_level: 2
targets:
  vk: {backend: vulkan-spirv, env: vulkan1.2, features: [Int16], defines: {<<: *common}}
  cpu: {backend: llvm-cpu, device: local, condition: {device_name: "*", subgroup_size: [8]}}
defaults:
  vars: {v: "{t:upper}"}
  when: [{match: {executable: "a*"}, optimize: none}]
axes:
  types: {f32: {defines: {T: float}}, f16: {targets: [vk], matrix: {n: [1]}}}
  sizes: 1..4 times 2
executables:
  b: b.comp
  o: {objects: {cpu: [e.o]}, targets: cpu}
  "a_{t}_{n}":
    source: {default: a.comp, cpu: d.hlsl}
    flags: [nan-clamp]
    specialize: {0: "{n}"}
    workgroup_size: ["{n}", 1]
    matrix: {t: "types[f*]", n: sizes + 8..9}
    exclude: [{t: f32, n: [2, "!4"], target: vk}]
    when: [{match: {n: 1}, defines: {"X_{v}": null}}]
  c:
    source: c.ll
    language: ll
    entry_point: k
    exports: {p: k, q: {entry_point: j, layout: {constant_count: 1}}}
    layout: {push_constants: {n: u32}, bindings: [{ordinal: 0, flags: [read-only], set: 1}]}
"""
WORDS = re.findall(r"[\w.-]+", SPEC)
ODD = [None, "", [], {}, [[]], [""], {"": ""}, "~", "{", "{}", "{t}", "{n}", "!", "*", "[", "-1"]
ODD += ["0", "9" * 30, "0..0", "a + ", "types[]", "\0", "é", "/", "..", "x" * 5000, "\u0663", "²"]


def slots(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from slots(tree[key])


def with_nodes_changed(rng):
    """Valid YAML, with values and keys in places that do not expect them."""
    tree = yaml.load(SPEC, yaml.CSafeLoader)
    places = list(slots(tree))
    values = [parent[key] for parent, key in places]
    for parent, key in rng.sample(places, rng.randint(1, 2)):
        if isinstance(parent, dict) and rng.random() < 0.4:
            parent[rng.choice(WORDS)] = (
                parent.pop(key) if rng.random() < 0.5 else rng.choice(values)
            )
        else:
            parent[key] = rng.choice(rng.choice([ODD, WORDS, values]))
    return yaml.dump(tree, Dumper=yaml.CSafeDumper, sort_keys=False).encode()


def with_bytes_changed(rng):
    data = bytearray(SPEC.encode())
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        new = rng.choice([rng.randbytes(1), rng.choice(WORDS), *"{}[],:&*!|>'\"\n\t%@?-", ""])
        data[at : at + rng.choice([0, 1, 8])] = new if isinstance(new, bytes) else new.encode()
    return bytes(data)


def test_a_damaged_spec_is_read_or_refused(read, project):
    project.write("part.yaml", "executables: {included: a.comp}")
    assert len(read.variants(SPEC)) == 17
    outcomes = Counter()
    for seed in range(ROUNDS):
        data = (with_nodes_changed if seed % 3 else with_bytes_changed)(random.Random(seed))
        try:
            read.variants(data)
        except UsageError as error:
            assert error.diagnostics[0].where.line, f"seed {seed}: {error}"
            assert "error: " in str(error)
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        else:
            outcomes["read"] += 1
    assert min(outcomes["read"], outcomes["refused"]) > ROUNDS // 20
