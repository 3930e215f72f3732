# A C program gets the first of these that is for its system and that its CPU can run.
targets:
  avx512: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v4, formats: [static]}
  avx2: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64-v3, formats: [static]}
  sse2: {backend: llvm-cpu, triple: x86_64-linux-gnu, formats: [static]}
  neon: {backend: llvm-cpu, triple: aarch64-linux-gnu, formats: [static]}
  windows: {backend: llvm-cpu, triple: x86_64-windows, formats: [static]}

executables:
  sum_squares: sum_squares.comp
  scale: scale.comp
