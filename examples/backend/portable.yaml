targets:
  x86: {backend: llvm-bitcode, architecture: x86_64}
  arm: {backend: llvm-bitcode, architecture: aarch64}

executables:
  axpy:
    source: axpy.c
    defines: {BLOCK: 4096}
    workgroup_size: [4096]
    layout:
      push_constants: {n: u32, a: f32}
      bindings: [{ordinal: 0, flags: [read-only]}, {ordinal: 1}]
