# The module that kernels.c is written against.
module: m
embed: c
targets:
  vulkan: {backend: vulkan-spirv, env: vulkan1.1}
  cpu: {backend: llvm-cpu, formats: [static]}
executables:
  shrink: {source: v2/shrink.comp.j2, preamble: "#version 450", vars: {side: 8, gain: 2}}
  "scale_{gain}":
    source: v1/scale.comp
    defines: {GAIN: "{gain}", T: int}
    specialize: {0: 64}
    matrix: {gain: [3, 4]}
tune:
  scale: {among: "scale_*", case: absent.py:scale, tile: [64]}
