targets:
  cpu: {backend: llvm-cpu, cpu: host}
  checked: {backend: llvm-cpu, cpu: host, checked: true}
  cuda: {backend: cuda, arch: sm_80}
  vulkan: {backend: vulkan-spirv, env: vulkan1.2}

executables:
  "{name}":
    source: glsl/{name}.comp
    matrix:
      name: [saxpy, grid_stride, transcendental, dequantise, tree_reduce, subgroup_reduce,
             layer_norm, matmul_naive, matmul_tiled, stencil, scan, histogram, mandelbrot,
             image_blur, image_box, image_rotate]
  "matmul_matrices_{side}":
    source: glsl/matmul_matrices.comp
    defines: {SIDE: "{side}"}
    matrix: {side: [8, 16]}
