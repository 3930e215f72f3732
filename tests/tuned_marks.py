"""A tuned name whose candidates each leave a mark of their own, so a test sees which one ran."""

MARK = """#version 450
layout(local_size_x = 4) in;
layout(constant_id = 0) const uint PER = 1;
layout(binding = 0) buffer Y { uint y[]; };
void main() {
  for (uint i = 0; i < PER; ++i) y[gl_GlobalInvocationID.x * PER + i] = 10 * WAY + PER;
}
"""
SPEC = """
executables:
  "mark_{way}": {source: mark.comp, matrix: {way: 1..3}, defines: {WAY: "{way}"}}
tune:
  mark:
    among: "mark_*"
    case: checks.py:mark
    constants: {PER: [1, 2, 4]}
    require: [way + PER < 7]
    tile: [4 * PER]
    default: {way: 2}
"""
FUNCTION = """
functions:
  marked:
    inputs: {n: u32}
    outputs: {y: {dtype: u32, shape: [n + 16], zeroed: true}}
    dispatches: [{export: mark, bindings: [y], workload: [n]}]
"""
TUNED = """
mark:
  {device}:
    winners:
      - {{up_to: 32, export: mark_1, constants: {{PER: 4}}}}
      - {{export: mark_3, constants: {{PER: 2}}}}
"""
