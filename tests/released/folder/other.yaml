# It shares the build folder with main.yaml.
module: other
targets:
  vk: {backend: vulkan-spirv, env: vulkan1.1}
executables:
  add: add.comp
