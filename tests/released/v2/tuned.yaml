# A spec, and beside it its tuned file and the package of format version 2 that they gave.
# None may ever change.
module: tuned
targets:
  vulkan: {backend: vulkan-spirv, env: vulkan1.1}
  x64:    {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64}
  arm64:  {backend: llvm-cpu, triple: aarch64-linux-gnu}
  sm80:   {backend: cuda, arch: sm_80}
executables:
  "scale_{gain}":
    source: ../v1/scale.comp
    defines: {GAIN: "{gain}", T: int}
    specialize: {0: 64}
    matrix: {gain: [3, 4, 5]}
tune:
  scale: {among: "scale_*", case: absent.py:scale, tile: [64]}
functions:
  scaled:
    inputs: {x: {dtype: i32, shape: [n]}, bias: {dtype: i32, shape: [4]}}
    outputs: {y: {dtype: i32, shape: [n]}}
    dispatches: [{export: scale, bindings: [x, bias, y], push: {n: n}, workload: [n]}]
