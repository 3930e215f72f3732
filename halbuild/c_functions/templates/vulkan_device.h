/* Opening a device. --------------------------------------------------------------------------- */

/* One place in which a device may show a feature or a property that the module asks about. Types
 * and offsets are numbers, so that the program's Vulkan headers may be older than the device. */
typedef struct halbuild_vulkan_member {
  uint32_t name; /* Its rows follow one another, and the first that the device has counts. */
  uint32_t type; /* The struct's sType. The last row has 0. */
  uint32_t offset, struct_bytes; /* Both are from the end of `pNext`. */
  int is_feature;
  uint32_t since; /* The struct is there from this minor version, or else with the extension. */
  const char *extension;
} halbuild_vulkan_member;

typedef struct halbuild_vulkan_extension {
  const char *name; /* The last row has NULL. */
  uint32_t since;
} halbuild_vulkan_extension;

typedef struct halbuild_vulkan_options {
  const halbuild_vulkan_context *context; /* If it is NULL, a device is opened by `name`. */
  const char *name;
  halbuild_embedded embedded;
  const halbuild_vulkan_member *members;
  const halbuild_vulkan_extension *extensions;
  /* The module's `describe_vulkan`, whose storage follows the driver's state. */
  const halbuild_device *(*describe)(halbuild_vulkan_driver *, const void *matrices,
                                     uint32_t count);
} halbuild_vulkan_options;

/* All that is allocated while a device is opened, and freed once it is. */
typedef struct halbuild_vulkan_survey {
  uint32_t minor, listed_count, enabled_count;
  VkPhysicalDevice *devices;
  VkQueueFamilyProperties *families;
  VkExtensionProperties *listed;
  const char **enabled;
  VkPhysicalDeviceFeatures2 offered, wanted;
  VkDeviceCreateInfo created;
  void *matrices;
} halbuild_vulkan_survey;

/* The words after `pNext` of a struct in a chain, which is added if it is not there. The structs
 * are of any type, so their heads are copied and not cast. */
static inline char *halbuild_vulkan_chained(void *chain, const halbuild_vulkan_member *member) {
  VkBaseOutStructure head, added = {(VkStructureType)0, NULL};
  for (;; chain = head.pNext) {
    memcpy(&head, chain, sizeof head);
    if (!memcmp(chain, &member->type, sizeof member->type)) return (char *)chain + sizeof head;
    if (head.pNext) continue;
    if (!(head.pNext = (VkBaseOutStructure *)calloc(1, sizeof head + member->struct_bytes + 8)))
      return NULL;
    memcpy(&added, &member->type, sizeof member->type);
    memcpy(head.pNext, &added, sizeof added);
    memcpy(chain, &head, sizeof head);
  }
}

static inline void halbuild_vulkan_free_chain(void **next) {
  void *each = *next;
  for (*next = NULL; each;) {
    VkBaseOutStructure head;
    memcpy(&head, each, sizeof head);
    free(each);
    each = head.pNext;
  }
}

static inline int halbuild_vulkan_lists(const halbuild_vulkan_survey *survey,
                                        const char *extension) {
  uint32_t i;
  for (i = 0; i < survey->listed_count; ++i)
    if (!strcmp(survey->listed[i].extensionName, extension)) return 1;
  return 0;
}

/* The first row after that of `last`'s name whose struct the device has, or NULL. */
static inline const halbuild_vulkan_member *halbuild_vulkan_next_member(
    const halbuild_vulkan_survey *survey, const halbuild_vulkan_member *first,
    const halbuild_vulkan_member *last) {
  const halbuild_vulkan_member *member;
  for (member = last ? last : first; member->type; ++member)
    if (!(last && member->name == last->name) &&
        (member->since <= survey->minor || halbuild_vulkan_lists(survey, member->extension)))
      return member;
  return NULL;
}

/* Asks the device for its extensions, and for the properties and features that the module needs. */
static inline halbuild_result halbuild_vulkan_ask(halbuild_module *self,
                                                  const halbuild_vulkan_options *options,
                                                  halbuild_vulkan_survey *survey) {
  halbuild_vulkan_driver *vulkan = (halbuild_vulkan_driver *)self->driver.state;
  VkPhysicalDevice physical = vulkan->context.physical_device;
  const halbuild_vulkan_member *member = NULL;
  uint32_t version;
  vkGetPhysicalDeviceProperties(physical, &vulkan->properties.properties);
  version = vulkan->properties.properties.apiVersion;
  survey->minor =
      (version < vulkan->context.api_version ? version : vulkan->context.api_version) >> 12 & 0x3FF;
  if (!survey->minor)
    return halbuild_fail(self, HALBUILD_ERROR_UNSUPPORTED, "Vulkan 1.1 is needed");
  HALBUILD_VK(vkEnumerateDeviceExtensionProperties, (physical, NULL, &survey->listed_count, NULL));
  if (!(survey->listed = HALBUILD_NEW(VkExtensionProperties, survey->listed_count)))
    return halbuild_no_memory(self);
  HALBUILD_VK(vkEnumerateDeviceExtensionProperties,
              (physical, NULL, &survey->listed_count, survey->listed));
  vulkan->properties.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2;
  survey->offered.sType = survey->wanted.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
  while ((member = halbuild_vulkan_next_member(survey, options->members, member)) != NULL)
    if (!halbuild_vulkan_chained(
            member->is_feature ? (void *)&survey->offered : (void *)&vulkan->properties, member))
      return halbuild_no_memory(self);
  vkGetPhysicalDeviceProperties2(physical, &vulkan->properties);
  vkGetPhysicalDeviceFeatures2(physical, &survey->offered);
  return HALBUILD_SUCCESS;
}

/* Of the devices whose names contain `name`, takes a discrete GPU first and a CPU last. */
static inline halbuild_result halbuild_vulkan_pick(halbuild_module *self, const char *name,
                                                   halbuild_vulkan_survey *survey) {
  halbuild_vulkan_context *context = &((halbuild_vulkan_driver *)self->driver.state)->context;
  const char *const portability = "VK_KHR_portability_enumeration";
  VkApplicationInfo application;
  VkInstanceCreateInfo info;
  VkInstance instance;
  uint32_t count = 0, i;
  int best = 0;
  HALBUILD_VK_STRUCT(application, APPLICATION_INFO);
  application.apiVersion = context->api_version =
      1u << 22 | 4u << 12; /* The device's may be lower. */
  HALBUILD_VK_STRUCT(info, INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;
  info.flags = 1; /* With this flag and extension, the loader lists drivers such as MoltenVK too. */
  info.enabledExtensionCount = 1;
  info.ppEnabledExtensionNames = &portability;
  if (vkCreateInstance(&info, NULL, &instance) != VK_SUCCESS) {
    info.flags = info.enabledExtensionCount = 0;
    HALBUILD_VK(vkCreateInstance, (&info, NULL, &instance));
  }
  context->instance = instance;
  HALBUILD_VK(vkEnumeratePhysicalDevices, (instance, &count, NULL));
  if (!(survey->devices = HALBUILD_NEW(VkPhysicalDevice, count))) return halbuild_no_memory(self);
  HALBUILD_VK(vkEnumeratePhysicalDevices, (instance, &count, survey->devices));
  for (i = 0; i < count; ++i) {
    VkPhysicalDeviceProperties properties;
    int rank;
    vkGetPhysicalDeviceProperties(survey->devices[i], &properties);
    rank = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 3
           : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 1
                                                                         : 2;
    if (rank > best && strstr(properties.deviceName, name))
      best = rank, context->physical_device = survey->devices[i];
  }
  if (best) return HALBUILD_SUCCESS;
  return halbuild_fail(self, HALBUILD_ERROR_UNSUPPORTED,
                       "there is no Vulkan device whose name has '%s'", name);
}

/* Makes a device with all that it offers of what the module's variants need, and nothing else. */
static inline halbuild_result halbuild_vulkan_make_device(halbuild_module *self,
                                                          const halbuild_vulkan_options *options,
                                                          halbuild_vulkan_survey *survey) {
  static const float priority = 1;
  halbuild_vulkan_context *context = &((halbuild_vulkan_driver *)self->driver.state)->context;
  VkDeviceQueueCreateInfo queue = {
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, 0, 1, &priority};
  const halbuild_vulkan_member *member = NULL;
  const halbuild_vulkan_extension *extension;
  VkDevice device;
  uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(context->physical_device, &count, NULL);
  if (!(survey->families = HALBUILD_NEW(VkQueueFamilyProperties, count)) ||
      !(survey->enabled = HALBUILD_NEW(const char *, survey->listed_count)))
    return halbuild_no_memory(self);
  vkGetPhysicalDeviceQueueFamilyProperties(context->physical_device, &count, survey->families);
  while (context->queue_family < count &&
         !(survey->families[context->queue_family].queueFlags & VK_QUEUE_COMPUTE_BIT))
    ++context->queue_family;
  if ((queue.queueFamilyIndex = context->queue_family) == count)
    return halbuild_fail(self, HALBUILD_ERROR_UNSUPPORTED, "the device has no compute queue");
  for (extension = options->extensions; extension->name; ++extension)
    if (extension->since > survey->minor && halbuild_vulkan_lists(survey, extension->name))
      survey->enabled[survey->enabled_count++] = extension->name;
  while ((member = halbuild_vulkan_next_member(survey, options->members, member)) != NULL) {
    char *words;
    if (!member->is_feature) continue;
    if (!(words = halbuild_vulkan_chained(&survey->wanted, member)))
      return halbuild_no_memory(self);
    memcpy(words + member->offset,
           halbuild_vulkan_chained(&survey->offered, member) + member->offset, 4);
  }
  survey->created.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO;
  survey->created.pNext = &survey->wanted;
  survey->created.queueCreateInfoCount = 1;
  survey->created.pQueueCreateInfos = &queue;
  survey->created.enabledExtensionCount = survey->enabled_count;
  survey->created.ppEnabledExtensionNames = survey->enabled;
  HALBUILD_VK(vkCreateDevice, (context->physical_device, &survey->created, NULL, &device));
  context->device = device;
  context->enabled = &survey->created;
  vkGetDeviceQueue(device, context->queue_family, 0, &context->queue);
  return HALBUILD_SUCCESS;
}

static inline halbuild_result halbuild_vulkan_describe(halbuild_module *self,
                                                       const halbuild_vulkan_options *options,
                                                       halbuild_vulkan_survey *survey) {
  halbuild_vulkan_driver *vulkan = (halbuild_vulkan_driver *)self->driver.state;
  uint32_t count = 0;
  if (!options->context)
    HALBUILD_TRY(halbuild_vulkan_pick(self, options->name ? options->name : "", survey));
  HALBUILD_TRY(halbuild_vulkan_ask(self, options, survey));
  if (!options->context) HALBUILD_TRY(halbuild_vulkan_make_device(self, options, survey));
#ifdef VK_KHR_cooperative_matrix
  if (halbuild_vulkan_lists(survey, "VK_KHR_cooperative_matrix")) {
    const PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR list_matrices =
        (PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)vkGetInstanceProcAddr(
            vulkan->context.instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
    VkCooperativeMatrixPropertiesKHR *shapes;
    uint32_t i;
    HALBUILD_VK(list_matrices, (vulkan->context.physical_device, &count, NULL));
    if (!(survey->matrices = shapes = HALBUILD_NEW(VkCooperativeMatrixPropertiesKHR, count)))
      return halbuild_no_memory(self);
    for (i = 0; i < count; ++i)
      shapes[i].sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
    HALBUILD_VK(list_matrices, (vulkan->context.physical_device, &count, shapes));
  }
#endif
  vulkan->described = options->describe(vulkan, survey->matrices, count);
  return HALBUILD_SUCCESS;
}

static inline void halbuild_vulkan_close(halbuild_module *self) {
  halbuild_vulkan_driver *vulkan = (halbuild_vulkan_driver *)self->driver.state;
  VkDevice device = vulkan->context.device;
  uint32_t i;
  halbuild_vulkan_free_sets(device, vulkan->busy);
  for (i = 0; vulkan->idle && i < self->program->function_count; ++i)
    halbuild_vulkan_free_sets(device, vulkan->idle[i]);
  for (i = 0; vulkan->kernels && i < self->program->kernel_count; ++i)
    vkDestroyPipeline(device, vulkan->kernels[i].pipeline, NULL);
  while (vulkan->layouts) {
    halbuild_vulkan_layout *layout = vulkan->layouts;
    vulkan->layouts = layout->next;
    vkDestroyPipelineLayout(device, layout->handle, NULL);
    for (i = 0; i < layout->set_count; ++i)
      vkDestroyDescriptorSetLayout(device, layout->sets[i], NULL);
    free(layout->sets);
    free(layout);
  }
  if (vulkan->fence) vkDestroyFence(device, vulkan->fence, NULL);
  if (vulkan->command_pool) vkDestroyCommandPool(device, vulkan->command_pool, NULL);
  if (device && !vulkan->is_attached) vkDestroyDevice(device, NULL);
  if (vulkan->context.instance && !vulkan->is_attached)
    vkDestroyInstance(vulkan->context.instance, NULL);
  free(vulkan->idle);
  free(vulkan->kernels);
  free(vulkan->writes);
  free(vulkan->infos);
}

/* Makes what the driver needs on a device that has been described. */
static inline halbuild_result halbuild_vulkan_equip(halbuild_module *self) {
  const halbuild_program *program = self->program;
  halbuild_driver *driver = &self->driver;
  halbuild_vulkan_driver *vulkan = (halbuild_vulkan_driver *)driver->state;
  const VkPhysicalDeviceLimits *limits = &vulkan->properties.properties.limits;
  const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, NULL, 0};
  const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL, 0,
                                        vulkan->context.queue_family};
  VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                          VK_NULL_HANDLE, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  memcpy(driver->device_name, vulkan->properties.properties.deviceName, sizeof driver->device_name);
  /* A fill starts at a whole word. */
  driver->alignment[0] =
      limits->minStorageBufferOffsetAlignment < 4 ? 4 : limits->minStorageBufferOffsetAlignment;
  driver->alignment[1] = limits->minUniformBufferOffsetAlignment;
  driver->max_bytes[0] = limits->maxStorageBufferRange;
  driver->max_bytes[1] = limits->maxUniformBufferRange;
  memcpy(driver->max_workgroups, limits->maxComputeWorkGroupCount, sizeof driver->max_workgroups);
  if (!(vulkan->kernels = HALBUILD_NEW(halbuild_vulkan_kernel, program->kernel_count)) ||
      !(vulkan->idle = HALBUILD_NEW(halbuild_vulkan_sets *, program->function_count)) ||
      !(vulkan->writes = HALBUILD_NEW(VkWriteDescriptorSet, program->max_bindings)) ||
      !(vulkan->infos = HALBUILD_NEW(VkDescriptorBufferInfo, program->max_bindings)))
    return halbuild_no_memory(self);
  HALBUILD_VK_MAKE(VkFence, vkCreateFence, fence, vulkan->fence);
  HALBUILD_VK_MAKE(VkCommandPool, vkCreateCommandPool, pool, vulkan->command_pool);
  commands.commandPool = vulkan->command_pool;
  HALBUILD_VK(vkAllocateCommandBuffers, (vulkan->context.device, &commands, &vulkan->own_commands));
  HALBUILD_TRY(halbuild_allocate(self, HALBUILD_STAGING_BYTES + 4, &vulkan->staging));
  memset(vulkan->mapped + HALBUILD_STAGING_BYTES, 0, 4);
  return HALBUILD_SUCCESS;
}

static inline halbuild_result halbuild_vulkan_start(halbuild_module *self, const void *given) {
  const halbuild_vulkan_options *options = (const halbuild_vulkan_options *)given;
  halbuild_driver *driver = &self->driver;
  halbuild_vulkan_driver *vulkan = (halbuild_vulkan_driver *)driver->state;
  halbuild_vulkan_survey survey;
  halbuild_result result;
  driver->space = HALBUILD_VULKAN_SPACE;
  driver->prepare = halbuild_vulkan_prepare;
  driver->allocate = halbuild_vulkan_allocate;
  driver->release = halbuild_vulkan_free;
  driver->copy = halbuild_vulkan_copy;
  driver->run = halbuild_vulkan_run;
  driver->close = halbuild_vulkan_close;
  vulkan->embedded = options->embedded;
  if ((vulkan->is_attached = options->context != NULL) != 0) {
    const halbuild_vulkan_context *context = options->context;
    if (!context->instance || !context->physical_device || !context->device || !context->queue)
      return halbuild_fail(
          self, HALBUILD_ERROR_ARGUMENT,
          "the context needs an instance, a physical device, a device and a queue");
    vulkan->context = *context;
  }
  memset(&survey, 0, sizeof survey);
  result = halbuild_vulkan_describe(self, options, &survey);
  vulkan->context.enabled = NULL;
  halbuild_vulkan_free_chain(&vulkan->properties.pNext);
  halbuild_vulkan_free_chain(&survey.offered.pNext);
  halbuild_vulkan_free_chain(&survey.wanted.pNext);
  free(survey.devices);
  free(survey.families);
  free(survey.listed);
  free((void *)survey.enabled);
  free(survey.matrices);
  return result ? result : halbuild_vulkan_equip(self);
}
