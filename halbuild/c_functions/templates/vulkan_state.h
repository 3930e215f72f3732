/* The driver's state. */

/* The caller's device. All of it but `enabled` must outlive the module. */
typedef struct halbuild_vulkan_context {
  VkInstance instance;
  uint32_t api_version; /* That of the VkApplicationInfo. */
  VkPhysicalDevice physical_device;
  VkDevice device;
  const VkDeviceCreateInfo *enabled;
  VkQueue queue; /* For copies, and for calls that are given no command buffer. */
  uint32_t queue_family;
} halbuild_vulkan_context;

/* The program's own buffer. Its usage must allow its bindings, and transfers if it is zeroed. */
static inline halbuild_span halbuild_vulkan_span(VkBuffer buffer, uint64_t offset, uint64_t bytes) {
  halbuild_span span = {0, offset, bytes, HALBUILD_VULKAN_SPACE};
  memcpy(&span.handle, &buffer, sizeof span.handle);
  return span;
}

static inline VkBuffer halbuild_vulkan_buffer(halbuild_span span) {
  VkBuffer buffer;
  memcpy(&buffer, &span.handle, sizeof span.handle);
  return buffer;
}

/* All kernels with equal slots and as many push constants share one. */
typedef struct halbuild_vulkan_layout {
  struct halbuild_vulkan_layout *next;
  const halbuild_slot_map *map;
  VkPipelineLayout handle;
  VkDescriptorSetLayout *sets;
  uint32_t set_count;
} halbuild_vulkan_layout;

typedef struct halbuild_vulkan_kernel {
  VkPipeline pipeline;
  const halbuild_vulkan_layout *layout;
} halbuild_vulkan_kernel;

/* The descriptor sets of one call. A later call of the function takes them over, and writes only
 * the indirect descriptors and those that changed. */
typedef struct halbuild_vulkan_sets {
  struct halbuild_vulkan_sets *next;
  uint32_t function;
  VkCommandBuffer user;
  VkDescriptorPool pool;
  const halbuild_vulkan_layout **layouts; /* For each dispatch. A tuned one may have several. */
  VkDescriptorSet *sets;                  /* `stride` for each dispatch. */
  uint32_t stride;
  halbuild_span *written; /* For each of the module's `bindings`. */
  uint64_t generation;
} halbuild_vulkan_sets;

#define HALBUILD_STAGING_BYTES (4u << 20) /* After these comes a word of zeros. */

typedef struct halbuild_vulkan_driver {
  halbuild_vulkan_context context;
  int is_attached;
  halbuild_embedded embedded;
  const halbuild_device *described;
  VkPhysicalDeviceProperties2 properties;
  halbuild_span staging;
  char *mapped;
  VkCommandPool command_pool;
  VkCommandBuffer own_commands, callers_commands;
  VkFence fence;
  halbuild_vulkan_layout *layouts;
  halbuild_vulkan_kernel *kernels;
  halbuild_vulkan_sets **idle, *busy; /* `idle` has a list for each function. */
  VkWriteDescriptorSet *writes;
  VkDescriptorBufferInfo *infos;
} halbuild_vulkan_driver;

static inline halbuild_result halbuild_vulkan_check(halbuild_module *self, const char *call,
                                                    VkResult status) {
  if (status >= VK_SUCCESS) return HALBUILD_SUCCESS;
  if (status == VK_ERROR_OUT_OF_HOST_MEMORY || status == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    return halbuild_fail(self, HALBUILD_ERROR_MEMORY, "%s is out of memory", call);
  if (status == VK_ERROR_INCOMPATIBLE_DRIVER)
    return halbuild_fail(self, HALBUILD_ERROR_UNSUPPORTED, "there is no Vulkan driver");
  return halbuild_fail(self, HALBUILD_ERROR_DEVICE, "%s failed with VkResult %d", call,
                       (int)status);
}

#define HALBUILD_VK(call, arguments) \
  HALBUILD_TRY(halbuild_vulkan_check(self, #call, call arguments))
#define HALBUILD_VK_STRUCT(name, type) \
  (memset(&name, 0, sizeof name), name.sType = VK_STRUCTURE_TYPE_##type)

/* A handle is undefined after a call that fails, so it is kept only after one that does not. */
#define HALBUILD_VK_MAKE(type, call, info, result)                            \
  do {                                                                        \
    type halbuild_made;                                                       \
    HALBUILD_VK(call, (vulkan->context.device, &info, NULL, &halbuild_made)); \
    result = halbuild_made;                                                   \
  } while (0)
