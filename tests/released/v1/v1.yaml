# A spec of the first release, and beside it the package that it gave. Neither may ever change.
module: v1
defines: {GAIN: 3}
targets:
  sm80:   {backend: cuda, arch: sm_80}
  vulkan: {backend: vulkan-spirv, env: vulkan1.1, features: [Int16]}
  x64:    {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64}
  arm64:  {backend: llvm-cpu, triple: aarch64-linux-gnu}
executables:
  "scale_{type}_{size}":
    source: scale.comp
    matrix:
      size: [32, 64]
      type:
        f32: {defines: {T: float}}
        i32: {defines: {T: int}}
    exclude: [{type: i32, size: 32}]
    specialize: {0: "{size}"}
constants:
  bias: bias.npy
functions:
  twice:
    inputs:     {x: {dtype: f32, shape: [n]}}
    outputs:    {y: {dtype: f32, shape: [n]}}
    transients: {t: {dtype: f32, shape: [n]}}
    dispatches:
      - {export: scale_f32_32, bindings: [x, bias, t], push: {n: n}, workload: [n]}
      - {export: scale_f32_64, bindings: [t, bias, y], push: {n: n}, workload: [n]}
