targets:
  sm: {backend: cuda, arch: sm_75}
  vk: {backend: vulkan-spirv, env: vulkan1.2}
  cpu: {backend: llvm-cpu}

executables:
  saxpy: saxpy.comp
  census: census.comp
  echo: echo.comp
  sparse: sparse.comp
  rotate: rotate.comp
  idle: idle.comp
