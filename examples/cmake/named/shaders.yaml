targets: {vk: {backend: vulkan-spirv, env: vulkan1.3}}

options:
  width: 64
  integer_dot: {probe: probes/integer_dot.comp}

defines: {WIDTH: "{width}"}

executables:
  "{op}_{type}":
    source: map.comp.j2
    metadata: {table: "{op}", index: "{index}"}
    matrix:
      op: [scale, shift]
      type:
        f32: {vars: {T: float, index: 0}}
        f16: {vars: {T: float16_t, index: 1}}
  dot_i8:
    source: dot.comp
    exclude: [{integer_dot: "no"}]

render:
  shaders.hpp: shaders.hpp.j2
  shaders.cpp: shaders.cpp.j2
