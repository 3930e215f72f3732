# A small kernel library. `halbuild test` checks every variant of it against NumPy.
include: [shared/targets.yaml]

axes:
  reduction:
    sum:
      defines: {"OP(a, b)": (a + b), SUBGROUP_OP: subgroupAdd, IDENTITY: 0.0}
    max:
      defines: {OP: max, SUBGROUP_OP: subgroupMax, IDENTITY: -3.402823e38}

executables:
  saxpy: ../examples/kernels/saxpy.comp

  "{op}_{type}":
    source: ../examples/kernels/elementwise.comp
    matrix:
      op:
        add: {defines: {"OP(a, b)": a + b}}
        mul: {defines: {"OP(a, b)": a * b}}
        max: {defines: {OP: max}}
      type:
        f32: {defines: {T: float, A: float}}
        f16: {defines: {T: float16_t, A: float}}
        i32: {defines: {T: int, A: int}}
        u8: {defines: {T: uint8_t, A: uint}}
    exclude:
      - {type: u8, op: mul}
      - {type: u8, target: vk-mobile} # which has no 8-bit storage

  "row_{reduction}_{method}":
    source: "../examples/kernels/reduce_{method}.comp"
    matrix:
      reduction: reduction
      method: [tree, subgroup]

  "matmul_{type}":
    source: ../examples/kernels/matmul.comp
    matrix:
      type:
        f32: {defines: {T: float}}
        f16: {defines: {T: float16_t}}

  softmax: ../examples/kernels/softmax.comp

  "conv{size}x{size}":
    source: ../examples/kernels/conv2d.comp
    defines: {SIZE: "{size}"}
    matrix:
      size: [3, 5]

  hamming:
    source:
      llvm-cpu: ../examples/kernels/hamming.ll
      default: ../examples/kernels/hamming.comp
    # LLVM IR cannot be reflected. The GLSL is checked against the same layout.
    workgroup_size: [64]
    layout:
      push_constants: {n: u32}
      bindings:
        - {ordinal: 0, name: query, flags: [read-only]}
        - {ordinal: 1, name: codes, flags: [read-only]}
        - {ordinal: 2, name: distances}

tests:
  saxpy: ../examples/kernels/checks.py:saxpy
  "add_*": ../examples/kernels/checks.py:elementwise
  "mul_*": ../examples/kernels/checks.py:elementwise
  "max_*": ../examples/kernels/checks.py:elementwise
  "row_*": ../examples/kernels/checks.py:reduce_rows
  "matmul_*": ../examples/kernels/checks.py:matmul
  softmax: ../examples/kernels/checks.py:softmax
  "conv*": ../examples/kernels/checks.py:convolve
  hamming: ../examples/kernels/checks.py:hamming
