
#ifdef VK_VERSION_1_2 /* Include vulkan.h before this file. The device may be older. */

/* `device` points into the rest, so this cannot be copied. */
typedef struct ${m}_vulkan_device {
  halbuild_device device;
  char architecture[sizeof "vulkan1.1"];
  const char *features[${count} + 1];
} ${m}_vulkan_device;

/* Describes a device for ${m}_select. Chain the subgroup properties to `properties`, which must
 * outlive the result. `enabled` is the chain of features that the VkDevice is created with. */
static inline const halbuild_device *${m}_describe_vulkan(
    ${m}_vulkan_device *out, const VkPhysicalDeviceProperties2 *properties,
    const VkPhysicalDeviceFeatures2 *enabled) {
  /* The capabilities that this module uses, and the bits that allow each. */
  static const char *const names[] = ${names};
  static const struct { uint32_t type; size_t offset; uint32_t mask; size_t name; } rows[] = {
${rows}  };
  const VkPhysicalDeviceLimits *limits = &properties->properties.limits;
  const uint32_t minor = properties->properties.apiVersion >> 12 & 0x3FF;
  const void *chains[2];
  halbuild_device *device = &out->device;
  size_t count = 0, chain, row, i;
  chains[0] = properties, chains[1] = enabled;
  device->subgroup_size = 0;
  for (chain = 0; chain < 2; ++chain) {
    const char *at = (const char *)chains[chain];
    while (at) {
      VkBaseInStructure head;
      uint32_t type;
      for (i = 0; i < sizeof head; ++i) ((char *)&head)[i] = at[i]; /* a cast would alias */
      type = (uint32_t)head.sType;
      if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)
        device->subgroup_size =
            ((const VkPhysicalDeviceSubgroupProperties *)(const void *)at)->subgroupSize;
      if (type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)
        device->subgroup_size =
            ((const VkPhysicalDeviceVulkan11Properties *)(const void *)at)->subgroupSize;
      for (row = 0; row < sizeof rows / sizeof *rows; ++row) {
        if (rows[row].type != type) continue;
        if (!(*(const uint32_t *)(const void *)(at + rows[row].offset) & rows[row].mask)) continue;
        for (i = 0; i < count && out->features[i] != names[rows[row].name];) ++i;
        if (i == count) out->features[count++] = names[rows[row].name];
      }
      at = (const char *)head.pNext;
    }
  }
  out->features[count] = NULL;
  for (i = 0; i < sizeof out->architecture; ++i) out->architecture[i] = "vulkan1.0"[i];
  out->architecture[8] = (char)('0' + (minor < 9 ? minor : 9));
  device->kind = "vulkan";
  device->architecture = out->architecture;
  device->features = out->features;
  device->name = properties->properties.deviceName;
  for (i = 0; i < 3; ++i) device->max_workgroup_size[i] = limits->maxComputeWorkGroupSize[i];
  device->max_invocations = limits->maxComputeWorkGroupInvocations;
  device->max_shared_bytes = limits->maxComputeSharedMemorySize;
  device->max_push_bytes = limits->maxPushConstantsSize;
  device->max_descriptor_sets = limits->maxBoundDescriptorSets;
  device->max_storage_buffers = limits->maxPerStageDescriptorStorageBuffers;
  device->max_uniform_buffers = limits->maxPerStageDescriptorUniformBuffers;
  device->target = NULL;
  return device;
}

#endif
