
/* Include vulkan.h before this file, or this file again after it. The device may be older. */
#if defined(VK_VERSION_1_2) && !defined(${m}_describe_vulkan)

/* `device` points into the rest, so this cannot be copied. */
typedef struct ${m}_vulkan_device {
  halbuild_device device;
  char architecture[sizeof "vulkan1.1"];
  const char *features[${count} + 1];
  int has_flexible_matrices;
} ${m}_vulkan_device;

static inline int ${m}_same_text(const char *a, const char *b) {
  while (*a && *a == *b) ++a, ++b;
  return *a == *b;
}

/* Describes a device for ${m}_select. Call it as ${m}_describe_vulkan.
 *
 * properties   It must outlive the result. Chain to it those of subgroups, subgroup size control
 *              and float controls, or those of Vulkan 1.1, 1.2 and 1.3.
 * enabled      The VkDeviceCreateInfo of the VkDevice. It may also be a VkPhysicalDeviceFeatures2,
 *              and then an extension counts as enabled only if its features are in the chain.
 * api_version  That of the VkApplicationInfo. If it is left out, the device's version counts, and
 *              the program is not expected to require a subgroup size. */
static inline const halbuild_device *${m}_describe_vulkan_version(
    ${m}_vulkan_device *out, const VkPhysicalDeviceProperties2 *properties, const void *enabled,
    uint32_t api_version, ...) {
  enum {
    halbuild_size, halbuild_least, halbuild_most, halbuild_per_workgroup, halbuild_stages,
    halbuild_control, halbuild_control_extension, halbuild_flexible
  };
  /* All that this module asks of a device, and the minor version from which every device has it. */
  static const struct { const char *text; uint32_t since; } names[] = {
${names}  };
  /* A name's value is (word & mask) ^ flip. With no mask, the struct shows an extension. */
  static const struct { uint32_t type, offset, mask, flip, name; } members[] = {
${members}  };
  static const struct { uint32_t name, capability; } enablers[] = {
${enablers}    {0, 0}
  };
  const VkPhysicalDeviceLimits *limits = &properties->properties.limits;
  const uint32_t own = properties->properties.apiVersion;
  const uint32_t minor = (api_version < own ? api_version : own) >> 12 & 0x3FF;
  const VkDeviceCreateInfo *created = NULL;
  const void *chains[2];
  halbuild_device *device = &out->device;
  uint32_t values[${count}];
  size_t count = 0, chain, row, i;
  for (i = 0; i < ${count}; ++i) values[i] = names[i].since <= minor;
  chains[0] = properties, chains[1] = enabled;
  for (chain = 0; chain < 2; ++chain) {
    const char *at = (const char *)chains[chain];
    while (at) {
      VkBaseInStructure head;
      const char *words = at + sizeof head;
      uint32_t type;
      for (i = 0; i < sizeof head; ++i) ((char *)&head)[i] = at[i]; /* a cast would alias */
      type = (uint32_t)head.sType;
      if (type == VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO) {
        created = (const VkDeviceCreateInfo *)(const void *)at;
        type = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
        words = (const char *)created->pEnabledFeatures;
      }
      for (row = 0; words && row < sizeof members / sizeof *members; ++row) {
        uint32_t value = 0;
        if (members[row].type != type || (created && !members[row].mask)) continue;
        for (i = 0; i < sizeof value; ++i) ((char *)&value)[i] = words[members[row].offset + i];
        value = (value & members[row].mask) ^ members[row].flip;
        if (value) values[members[row].name] = value;
      }
      at = (const char *)head.pNext;
    }
  }
  for (row = 0; created && row < created->enabledExtensionCount; ++row)
    for (i = 0; i < ${count}; ++i)
      if (${m}_same_text(names[i].text, created->ppEnabledExtensionNames[row])) values[i] = 1;
  for (row = 0; enablers[row].capability; ++row)
    if (values[enablers[row].name]) values[enablers[row].capability] = 1;
  for (i = 0; i < ${count}; ++i)
    if (values[i]) out->features[count++] = names[i].text;
  out->features[count] = NULL;
  out->has_flexible_matrices = values[halbuild_flexible] != 0;
  for (i = 0; i < sizeof out->architecture; ++i) out->architecture[i] = "vulkan1.0"[i];
  out->architecture[8] = (char)('0' + (minor < 9 ? minor : 9));
  device->kind = "vulkan";
  device->architecture = out->architecture;
  device->features = out->features;
  device->lists_every_need = 1;
  device->name = properties->properties.deviceName;
  device->subgroup_size = values[halbuild_size];
  device->min_subgroup_size = values[halbuild_least];
  device->max_subgroup_size = values[halbuild_most];
  device->max_workgroup_subgroups = 0;
  if (api_version != ~0u) {
    if (!values[halbuild_most]) device->min_subgroup_size = 1, device->max_subgroup_size = 128;
    if (values[halbuild_control] && values[halbuild_control_extension] &&
        values[halbuild_stages] & (uint32_t)VK_SHADER_STAGE_COMPUTE_BIT)
      device->max_workgroup_subgroups = values[halbuild_per_workgroup];
  }
  for (i = 0; i < 3; ++i) device->max_workgroup_size[i] = limits->maxComputeWorkGroupSize[i];
  device->max_invocations = limits->maxComputeWorkGroupInvocations;
  device->max_shared_bytes = limits->maxComputeSharedMemorySize;
  device->max_push_bytes = limits->maxPushConstantsSize;
  device->max_descriptor_sets = limits->maxBoundDescriptorSets;
  device->max_storage_buffers = limits->maxPerStageDescriptorStorageBuffers;
  device->max_uniform_buffers = limits->maxPerStageDescriptorUniformBuffers;
  device->driver_version = 0;
  device->target = NULL;
  return device;
}

/* A program may take the address of this function. The macro lets a call add `api_version`. */
static inline const halbuild_device *${m}_describe_vulkan(
    ${m}_vulkan_device *out, const VkPhysicalDeviceProperties2 *properties,
    const VkPhysicalDeviceFeatures2 *enabled) {
  return ${m}_describe_vulkan_version(out, properties, enabled, ~0u);
}
#define ${m}_describe_vulkan(...) ${m}_describe_vulkan_version(__VA_ARGS__, ~0u)

#ifdef VK_KHR_cooperative_matrix
/* Rules out the variants whose matrices are not among those that
 * vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR lists. Call it after ${m}_describe_vulkan.
 * It does nothing if cooperativeMatrixFlexibleDimensions is enabled, which allows more shapes. */
static inline void ${m}_describe_matrices(
    ${m}_vulkan_device *out, const VkCooperativeMatrixPropertiesKHR *offered, uint32_t count) {
  /* An extent of 0 is any, and so is a type of -1. */
  static const struct halbuild_shape {
    const char *name;
    uint32_t m, n, k;
    long a, b, c, result;
    uint32_t saturating, scope;
  } shapes[] = {
${shapes}    {NULL, 0, 0, 0, 0, 0, 0, 0, 0, 0}
  };
  const struct halbuild_shape *shape;
  for (shape = shapes; shape->name && !out->has_flexible_matrices; ++shape) {
    const char **from, **to = out->features;
    uint32_t i;
    for (i = 0; i < count; ++i) {
      const VkCooperativeMatrixPropertiesKHR *own = &offered[i];
      if ((shape->m && shape->m != own->MSize) || (shape->n && shape->n != own->NSize) ||
          (shape->k && shape->k != own->KSize) || shape->scope != (uint32_t)own->scope ||
          (shape->a != -1 && shape->a != (long)own->AType) ||
          (shape->b != -1 && shape->b != (long)own->BType))
        continue;
      if (shape->result == -1
              ? shape->c == -1 || shape->c == (long)own->CType || shape->c == (long)own->ResultType
              : shape->c == (long)own->CType && shape->result == (long)own->ResultType &&
                    shape->saturating == own->saturatingAccumulation)
        break;
    }
    if (i < count) continue;
    for (from = out->features; *from; ++from)
      if (!${m}_same_text(*from, shape->name)) *to++ = *from;
    *to = NULL;
  }
}
#endif

#endif
