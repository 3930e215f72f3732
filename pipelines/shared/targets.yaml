defines: {TILE: 16} # the side of a square workgroup

# In order of preference: the runtime takes the first target that the machine can run.
targets:
  sm80: {backend: cuda, arch: sm_80}
  vk-desktop: {backend: vulkan-spirv, env: vulkan1.3}
  vk-mobile:
    backend: vulkan-spirv
    env: vulkan1.1
    features: [StorageBuffer16BitAccess, GroupNonUniformArithmetic]
    defines: {TILE: 8} # Vulkan promises only 128 invocations in a workgroup
  avx512: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v4}
  avx2: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v3}
  baseline: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64}
  arm64: {backend: llvm-cpu, triple: aarch64-linux-gnu}
