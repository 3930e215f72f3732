embed: c
targets: {vk: {backend: vulkan-spirv, env: vulkan1.1}}

defaults:
  preamble: "#version 450"

executables:
  "average_{word}_{width}":
    source: average.comp
    matrix:
      word:
        u32: {defines: {WORD: uint}}
        u64:
          preamble: "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require"
          defines: {WORD: uint64_t}
      width:
        32: {preamble: "layout(local_size_x = 32) in;"}
        64: {preamble: "layout(local_size_x = 64) in;"}
