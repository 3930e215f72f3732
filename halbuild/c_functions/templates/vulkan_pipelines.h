/* Pipelines. ----------------------------------------------------------------------------------- */

static inline VkDescriptorType halbuild_vulkan_type(const halbuild_slot *slot) {
  return slot->is_uniform ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

/* `bindings` has room for all of the layout's. */
static inline halbuild_result halbuild_vulkan_make_layout(halbuild_module *self,
                                                          halbuild_vulkan_layout *layout,
                                                          VkDescriptorSetLayoutBinding *bindings) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  const halbuild_slot_map *map = layout->map;
  const VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, map->push_bytes};
  const uint32_t set_count = map->slot_count ? map->slots[map->slot_count - 1].set + 1 : 0;
  VkDescriptorSetLayoutCreateInfo set;
  VkPipelineLayoutCreateInfo info;
  uint32_t i = 0;
  layout->sets = HALBUILD_NEW(VkDescriptorSetLayout, set_count);
  if (!bindings || !layout->sets) return halbuild_no_memory(self);
  for (; layout->set_count < set_count; ++layout->set_count) {
    HALBUILD_VK_STRUCT(set, DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
    set.pBindings = bindings;
    for (; i < map->slot_count && map->slots[i].set == layout->set_count; ++i) {
      const halbuild_slot *slot = &map->slots[i];
      const VkDescriptorSetLayoutBinding binding = {slot->ordinal, halbuild_vulkan_type(slot),
                                                    slot->element + 1, VK_SHADER_STAGE_COMPUTE_BIT,
                                                    NULL};
      set.bindingCount += !slot->element;
      bindings[set.bindingCount - 1] = binding;
    }
    HALBUILD_VK_MAKE(VkDescriptorSetLayout, vkCreateDescriptorSetLayout, set,
                     layout->sets[layout->set_count]);
  }
  HALBUILD_VK_STRUCT(info, PIPELINE_LAYOUT_CREATE_INFO);
  info.setLayoutCount = set_count;
  info.pSetLayouts = layout->sets;
  info.pushConstantRangeCount = map->push_bytes != 0;
  info.pPushConstantRanges = &range;
  HALBUILD_VK_MAKE(VkPipelineLayout, vkCreatePipelineLayout, info, layout->handle);
  return HALBUILD_SUCCESS;
}

/* One whose making failed stays in the list with no handle, until the module is closed. */
static inline halbuild_result halbuild_vulkan_find_layout(halbuild_module *self,
                                                          const halbuild_slot_map *map,
                                                          const halbuild_vulkan_layout **found) {
  halbuild_vulkan_driver *vulkan = (halbuild_vulkan_driver *)self->driver.state;
  halbuild_vulkan_layout *layout;
  VkDescriptorSetLayoutBinding *bindings;
  halbuild_result result;
  for (*found = vulkan->layouts; *found; *found = (*found)->next)
    if ((*found)->handle && (*found)->map->slots == map->slots &&
        (*found)->map->push_bytes == map->push_bytes)
      return HALBUILD_SUCCESS;
  if (!(layout = HALBUILD_NEW(halbuild_vulkan_layout, 0))) return halbuild_no_memory(self);
  layout->map = map;
  layout->next = vulkan->layouts;
  *found = vulkan->layouts = layout;
  bindings = HALBUILD_NEW(VkDescriptorSetLayoutBinding, map->slot_count);
  result = halbuild_vulkan_make_layout(self, layout, bindings);
  free(bindings);
  return result;
}

static inline halbuild_result halbuild_vulkan_prepare(halbuild_module *self, uint32_t ordinal) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  const halbuild_variant *variant =
      halbuild_choose_variant(self, ordinal, &vulkan->embedded, vulkan->described);
  halbuild_vulkan_kernel *kernel = &vulkan->kernels[ordinal];
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT size;
  VkShaderModuleCreateInfo shader;
  VkComputePipelineCreateInfo info;
  VkResult status;
  if (!variant) return HALBUILD_ERROR_UNSUPPORTED;
  HALBUILD_TRY(halbuild_choose_map(self, ordinal, variant->targets[0]));
  HALBUILD_TRY(halbuild_vulkan_find_layout(self, self->kernels[ordinal].map, &kernel->layout));
  HALBUILD_VK_STRUCT(shader, SHADER_MODULE_CREATE_INFO);
  shader.codeSize = variant->code_bytes;
  shader.pCode = (const uint32_t *)variant->code;
  HALBUILD_VK_STRUCT(size, PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT);
  size.requiredSubgroupSize = vulkan->embedded.subgroup_size(variant, vulkan->described);
  HALBUILD_VK_STRUCT(info, COMPUTE_PIPELINE_CREATE_INFO);
  info.layout = kernel->layout->handle;
  info.stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO;
  info.stage.pNext = size.requiredSubgroupSize ? &size : NULL;
  if (variant->full_subgroups)
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
  info.stage.stage = VK_SHADER_STAGE_COMPUTE_BIT;
  info.stage.pName = variant->entry_point;
  HALBUILD_VK_MAKE(VkShaderModule, vkCreateShaderModule, shader, info.stage.module);
  status = vkCreateComputePipelines(vulkan->context.device, VK_NULL_HANDLE, 1, &info, NULL,
                                    &kernel->pipeline);
  vkDestroyShaderModule(vulkan->context.device, info.stage.module, NULL);
  return halbuild_vulkan_check(self, "vkCreateComputePipelines", status);
}
