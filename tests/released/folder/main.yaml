# It has every kind of task that the first release had.
module: main
embed: c
targets:
  vk:  {backend: vulkan-spirv, env: vulkan1.1}
  x64: {backend: llvm-cpu, triple: x86_64-linux-gnu, cpu: x86-64, formats: [shared, static]}
executables:
  kept: add.comp
  gone: {source: add.comp, defines: {TWICE: 1}}
constants:
  bias: bias.npy
functions:
  biased:
    outputs: {y: {dtype: f32, shape: [4]}}
    dispatches:
      - {export: kept, bindings: [bias, y], workload: [4]}
