"""Damaged SPIR-V builds, or fails with a message. It never gives a traceback, a crash or a hang."""

import random
import re
import struct

import pytest
from project import kernel

import halbuild
from halbuild.engine.events import Listener
from halbuild.findings import BuildFailed

SOURCE = kernel(
    """
    tile[gl_LocalInvocationIndex] = x[i] * SCALE;
    barrier();
    for (uint k = 0; k < COUNT * 2; ++k) y[i] += exp(tile[k]) + table[k % 3].gain;
    """,
    size="local_size_x_id = 0",
    before="""
    layout(constant_id = 0) const uint COUNT = 4;
    layout(constant_id = 1) const float SCALE = 2.0;
    struct Row { float gain; uvec2 range; };
    layout(binding = 2) uniform Table { Row table[3]; };
    shared float tile[COUNT * 4];
    """,
)


def mutated(code, rng):
    words = list(struct.unpack(f"<{len(code) // 4}I", code))
    at = rng.randrange(len(words))
    match rng.randrange(8):
        case 0:
            del words[at : at + rng.choice([1, 4, len(words)])]
        case 1:
            words[at] = rng.choice([0, 2**31, 2**32 - 1, rng.getrandbits(32)])
        case 2 | 3:
            words[at] ^= 1 << rng.randrange(32)
        case _:  # these often leave it valid, and so get past the validator
            at = rng.choice([n for n, word in enumerate(words) if word < 200])
            words[at] = rng.choice([words[at] + 1, rng.randrange(80)])
    return struct.pack(f"<{len(words)}I", *words)


def test_damaged_modules(project, pytestconfig):
    count = 5000 if pytestconfig.getoption("--thorough") else 200
    project.write("k.comp", SOURCE)
    project.spec("executables: {k: {source: k.comp, optimize: none}}")
    project.build()
    code, rng = project.binary("k"), random.Random(1)
    for n in range(count):
        project.write(f"{n}.spv", mutated(code, rng))
    executables = f'"k{{n}}": {{source: "{{n}}.spv", matrix: {{n: 0..{count - 1}}}}}'
    targets = "{vk: {backend: vulkan-spirv}, sm: {backend: cuda}}"
    project.spec(f"executables: {{{executables}}}", targets)

    class Collector(Listener):
        def ended(self, action, ending, diagnostics):
            said.extend(f"{action.id}: {diagnostic.message}" for diagnostic in diagnostics)

    said = []
    with pytest.raises(BuildFailed) as failure:
        halbuild.build(keep_going=True, timeout=30, listener=Collector())
    assert not [line for line in said if re.search("internal error|crashed|was stopped", line)]
    assert count // 4 < len(failure.value.result.failed) < 2 * count - count // 10


def test_push_constants_beyond_any_device_are_refused(project):
    huge = "struct S { uint a, b; };\nlayout(push_constant) uniform P { S many[100000000]; };"
    project.write("k.comp", f"#version 450\n{huge}\nvoid main() {{}}")
    project.spec("executables: {k: k.comp}")
    assert "the push constants take more than 65,536 bytes" in project.error()
