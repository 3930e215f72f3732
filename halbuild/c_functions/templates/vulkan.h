/* Written by halbuild. It runs the module's functions on Vulkan. Link the Vulkan loader. */
#ifndef HALBUILD_ON_VULKAN_${m}
#define HALBUILD_ON_VULKAN_${m}

#include <vulkan/vulkan.h>

#include "${m}_embed.h"
#include "${m}_functions.h"

#ifndef ${m}_describe_vulkan
#error "this needs a vulkan.h of version 1.2 or later, and a kernel that was built for Vulkan"
#endif

${variants}
#ifndef HALBUILD_VULKAN_DRIVER_1
#define HALBUILD_VULKAN_DRIVER_1

${driver}
#endif

typedef struct ${m}_vulkan_state {
  halbuild_vulkan_driver driver;
  ${m}_vulkan_device described;
} ${m}_vulkan_state;

static inline const halbuild_device *${m}_describe_driver(
    halbuild_vulkan_driver *vulkan, const void *matrices, uint32_t count) {
  ${m}_vulkan_device *storage = &((${m}_vulkan_state *)vulkan)->described;
  ${m}_describe_vulkan(storage, &vulkan->properties, vulkan->context.enabled,
                       vulkan->context.api_version);
#ifdef VK_KHR_cooperative_matrix
  ${m}_describe_matrices(storage, (const VkCooperativeMatrixPropertiesKHR *)matrices, count);
#else
  (void)matrices, (void)count;
#endif
  return &storage->device;
}

static inline halbuild_result ${m}_start_vulkan(
    halbuild_module **out, const halbuild_vulkan_context *context, const char *name) {
  static const halbuild_vulkan_member members[] = {
${members}    {0, 0, 0, 0, 0, 0, NULL}
  };
  static const halbuild_vulkan_extension extensions[] = {
${extensions}    {NULL, 0}
  };
  const halbuild_vulkan_options options = {
      context, name, {${m}_find, ${m}_lacks, ${m}_subgroup_size},
      members, extensions, ${m}_describe_driver};
  return halbuild_open(out, &${m}_contents, sizeof(${m}_vulkan_state),
                       halbuild_vulkan_start, &options);
}

/* Makes an instance and a device. Unless `name` is NULL, the device's name must contain it. */
static inline halbuild_result ${m}_open_vulkan(halbuild_module **out, const char *name) {
  return ${m}_start_vulkan(out, NULL, name);
}

/* Runs on the caller's device. */
static inline halbuild_result ${m}_attach_vulkan(
    halbuild_module **out, const halbuild_vulkan_context *context) {
  halbuild_vulkan_context empty; /* It stands for a missing context, and is refused. */
  memset(&empty, 0, sizeof empty);
  return ${m}_start_vulkan(out, context ? context : &empty, NULL);
}

#endif
