# A spec, and beside it the package of format version 2 that it gave. Neither may ever change.
module: stateful
targets:
  vulkan: {backend: vulkan-spirv, env: vulkan1.1}
  x64:    {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64}
  arm64:  {backend: llvm-cpu, triple: aarch64-linux-gnu}
  sm80:   {backend: cuda, arch: sm_80}
executables:
  scale: {source: ../v1/scale.comp, defines: {GAIN: 3, T: int}, specialize: {0: 64}}
sizes: {width: 64}
parameters:
  bias.{layer}: {dtype: i32, shape: [4], key: "h.{layer}.bias"}
functions:
  step:
    inputs: {x: {dtype: i32, shape: [width]}, pos: u32}
    inouts: {cache: {dtype: i32, shape: [2, length, width]}}
    require: [pos < length]
    dispatches:
      - for: {layer: 0..1}
        dispatches:
          - {call: front, arguments: [x, "bias.{layer}", "cache[layer, pos]"]}
  front:
    private: true
    inputs: {x: {dtype: i32, shape: [n]}, bias: {dtype: i32, shape: [4]}}
    outputs: {y: {dtype: i32, shape: [n]}}
    dispatches:
      - {export: scale, bindings: [x, bias, y], push: {n: n / 2}, workload: [n]}
