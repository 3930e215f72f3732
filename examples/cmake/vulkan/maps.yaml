embed: c

targets:
  wide: {backend: vulkan-spirv, env: vulkan1.2, defines: {WIDE: 1}}
  basic: {backend: vulkan-spirv, env: vulkan1.1, features: []}

executables:
  "map_{op}":
    source: map.comp
    matrix:
      op:
        add: {defines: {OP: +}}
        mul: {defines: {OP: "*"}}
  mul_high: mul_high.comp
