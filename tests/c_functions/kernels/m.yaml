# The tests add random functions to these.
module: m
embed: c
include: [random.yaml]
max_pool_bytes: 512

targets:
  cpu: {backend: llvm-cpu, cpu: generic, formats: [shared, static], defines: {WIDTH: 16, WORDS: 64}}
  vk: {backend: vulkan-spirv, defines: {WIDTH: 8, WORDS: 64}}
  gpu: {backend: cuda, defines: {WIDTH: 32, WORDS: 15000}}
  windows: &other
    {backend: llvm-cpu, triple: x86_64-windows, formats: [static], defines: {WIDTH: 16, WORDS: 64}}
  android: {<<: *other, triple: aarch64-linux-android}
  aarch64: {<<: *other, triple: aarch64-linux-gnu}
  macos: {<<: *other, triple: arm64-apple-macos}
  ios: {<<: *other, triple: arm64-apple-ios}

executables:
  mix: mix.comp
  gather: gather.comp
  count: count.comp
  echo: echo.comp
  reverse: reverse.comp
  "mix again": mix.comp
  paint: paint.comp
  "mark_{way}": {source: mark.comp, matrix: {way: 1..2}, defines: {WAY: "{way}"}}

tune:
  mark: {among: "mark_*", case: "checks.py:mark", constants: {PER: [1, 4]}, tile: [4 * PER]}

constants: {short: short.npy, long: long.npy, again: short.npy}

parameters:
  table: {dtype: i32, shape: [2, 12], key: "layer.0/é"}
  blocks: {dtype: q8_0, shape: [2, 32]}

functions:
  chain:
    doc: "Text */ stays /* text ??/"
    inputs: {x: {dtype: u32, shape: [n]}}
    outputs: {y: {dtype: u32, shape: [n]}}
    transients: {t: {dtype: u32, shape: [n]}, u: {dtype: u32, shape: [n]}}
    dispatches:
      - {export: mix, bindings: [x, short, t], push: {keep: 0, step: 1}, workload: n}
      - {export: mix again, bindings: [t, long, u], push: {keep: 0, step: -1}, workload: n}
      - {export: mix, bindings: [u, t, y], push: {keep: 1, step: n}, workload: n}

  fixed:
    inputs: {x: {dtype: u32, shape: [n]}}
    outputs: {y: {dtype: u32, shape: [8]}}
    dispatches:
      - {export: gather, bindings: [x, [x, x], y], push: {shift: [0, 1]}, workgroups: 1}

  scalars:
    inputs: {int: i64, NULL: u64, real: f64, flag: bool, c: i32, half: f16}
    outputs: {y: {dtype: u64, shape: [8]}}
    dispatches:
      - export: echo
        bindings: [NULL, y]
        push: {tiny: c, small: real, wide: NULL + c, single: real * half, flag: flag,
               whole: int - c, real: real / c}
        workgroups: 1

  reversed:
    inputs: {x: {dtype: u32, shape: [64]}}
    outputs: {y: {dtype: u32, shape: [64]}}
    dispatches: [{export: reverse, bindings: [x, y], workgroups: 1}]

  weighted:
    outputs: {y: {dtype: u32, shape: [32]}}
    dispatches:
      - {export: mix, bindings: [table, blocks, y], push: {keep: 0, step: 1}, workload: 32}

  marked:
    inputs: {n: u32}
    outputs: {y: {dtype: u32, shape: [n + 16]}}
    dispatches: [{export: mark, bindings: [y], workload: n}]

  painted:
    outputs: {picture: {format: r32ui, shape: [4, 4]}}
    dispatches: [{export: paint, bindings: [picture], workload: [4, 4]}]
