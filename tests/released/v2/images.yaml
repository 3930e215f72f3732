# A spec, and beside it the package of format version 2 that it gave. Neither may ever change.
module: images
options:
  gain: 2
  compiles: {probe: ../folder/add.comp}
targets:
  vulkan: {backend: vulkan-spirv, env: vulkan1.1}
  x64:    {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64, jit: true}
  arm64:  {backend: llvm-cpu, triple: aarch64-linux-gnu, jit: true}
  sm80:   {backend: cuda, arch: sm_80, jit: true}
executables:
  "shrink_{side}":
    source: shrink.comp.j2
    preamble: "#version 450"
    metadata: {tile: "{side} by {side}"}
    matrix: {side: [8]}
functions:
  halve:
    inputs: {picture: {format: r32f, shape: [h, w]}, offset: u32}
    outputs: {small: {format: r32f, shape: [h / 2, w / 2]}}
    dispatches:
      - export: shrink_8
        bindings: [{image: picture, filter: nearest, address: repeat}, small]
        specialize: {OFFSET: offset}
        workload: [w / 2, h / 2]
render: {list.txt: list.txt.j2}
tests: {"shrink_*": "checks.py:shrink"}
