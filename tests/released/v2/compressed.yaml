# A spec, and beside it the package of format version 2 that it gave. Neither may ever change.
module: compressed
compress: true
targets:
  vulkan: {backend: vulkan-spirv, env: vulkan1.1}
  x64:    {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64}
  arm64:  {backend: llvm-cpu, triple: aarch64-linux-gnu}
  sm80:   {backend: cuda, arch: sm_80}
executables:
  "scale_{copy}":
    source: ../v1/scale.comp
    defines: {GAIN: 3, T: int}
    specialize: {0: 64}
    matrix: {copy: [a, b]}
