targets:
  sm: {backend: cuda, arch: sm_75}
  vk: {backend: vulkan-spirv, env: vulkan1.2}
  cpu: {backend: llvm-cpu}

executables:
  saxpy: saxpy.comp
  rotate: rotate.comp
  census: census.comp
  echo: echo.comp

max_pool_bytes: 1024
constants:
  ramp: ramp.npy
  ones: ones.npy

functions:
  blend:
    doc: Weighs two matrices.
    inputs:
      a: &matrix {dtype: f32, shape: [h, w]}
      b: *matrix
      weight: {dtype: f32, default: 0.25}
    outputs:
      out: *matrix
    dispatches:
      - {export: saxpy, bindings: [a, out], push: {n: h * w, a: 1 - weight}, workload: [h * w]}
      - {export: saxpy, bindings: [b, out], push: {n: h * w, a: weight}, workload: [h * w]}

  spin:
    inputs:
      x: &words {dtype: u32, shape: [rows, 32]}
      step: u32
    outputs: {far: *words, near: *words}
    transients: {a: *words, b: *words, c: *words, d: *words}
    dispatches:
      - &turn {export: rotate, bindings: [x, a], push: {step: step}, workgroups: [rows]}
      - {<<: *turn, bindings: [a, b]}
      - {<<: *turn, bindings: [a, near]}
      - {<<: *turn, bindings: [b, c]}
      - {<<: *turn, bindings: [c, d], push: {step: 1}}
      - {<<: *turn, bindings: [d, far]}

  # The sum of the constants, through a transient whose place held something else before.
  table_sum:
    outputs:
      y: &table {dtype: f32, shape: [200]}
    transients:
      dirt: *table
      sum: {<<: *table, zeroed: true}
    dispatches:
      - {export: rotate, bindings: [ramp, dirt], push: {step: 0}, workgroups: 6}
      - &add {export: saxpy, bindings: [dirt, y], push: {n: 1, a: 0}, workload: 200}
      - {<<: *add, bindings: [ones, y], push: {n: 0, a: 0}}
      - {<<: *add, bindings: [ramp, sum], push: {n: 200, a: 1}}
      - {<<: *add, bindings: [ones, sum], push: {n: 200, a: 1}}
      - {<<: *add, bindings: [sum, y], push: {n: 200, a: 1}}

  accumulate:
    inputs:
      x: {dtype: f32, shape: [n]}
    outputs:
      state: {dtype: f32, shape: [n], zeroed: false}
    dispatches:
      - {export: saxpy, bindings: [x, state], push: {n: n, a: 1}, workload: [n]}

  # The kernel touches only the first word, so the rest shows the zeroing.
  mark:
    inputs: {size: u32}
    outputs:
      marks: {dtype: u8, shape: [size + 4]}
    dispatches:
      - {export: census, bindings: [marks], workgroups: 1}

  pairs:
    inputs:
      x: {dtype: f32, shape: [2 * n]}
      like: {dtype: u8, shape: [n]}
      offset: f32
    outputs:
      y: {dtype: f32, shape: [n - 1]}
    dispatches:
      - {export: saxpy, bindings: [x, y], push: {n: n - 1, a: 1.0 / n}, workload: [n - 1]}
      - {export: saxpy, bindings: [offset, y], push: {n: "min(n - 1, 1)", a: 1}, workload: 1}

  pushes:
    inputs: {k: i32, flag: bool}
    outputs:
      values: {dtype: f64, shape: [11]}
    dispatches:
      - export: echo
        bindings: [values]
        workgroups: 1
        push:
          offset: -k
          flag: flag
          colour: [k, 0.5, sqrt(k)]
          turn: [[1, 2], [3, 4]]
          fine: 0.1
          large: k * 0x10000000000
          tiles[0].width: 0
          tiles[0].scale: 0
          tiles[1].width: k % 3
          tiles[1].scale: k // 3
