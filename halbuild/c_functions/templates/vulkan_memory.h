/* Memory. -------------------------------------------------------------------------------------- */

/* The first block of a module is its staging buffer, and the rest are local to the device. */
static inline halbuild_result halbuild_vulkan_allocate(halbuild_module *self,
                                                       halbuild_block *block) {
  halbuild_vulkan_driver *vulkan = (halbuild_vulkan_driver *)self->driver.state;
  const VkMemoryPropertyFlags visible =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  const VkMemoryPropertyFlags needed = vulkan->mapped ? local : visible;
  const VkMemoryPropertyFlags liked = vulkan->mapped ? 0 : VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  VkPhysicalDeviceMemoryProperties offered;
  VkMemoryRequirements needs;
  VkBufferCreateInfo info;
  VkMemoryAllocateInfo allocation;
  VkBuffer buffer;
  VkDeviceMemory memory;
  uint32_t i, best = 0;
  HALBUILD_VK_STRUCT(info, BUFFER_CREATE_INFO);
  info.size = block->span.bytes;
  info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
               VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  vkGetPhysicalDeviceMemoryProperties(vulkan->context.physical_device, &offered);
  for (i = 0; i < offered.memoryHeapCount && offered.memoryHeaps[i].size < info.size;) ++i;
  if (i == offered.memoryHeapCount)
    return halbuild_fail(self, HALBUILD_ERROR_MEMORY, "%llu bytes are more than the device has",
                         (unsigned long long)info.size);
  HALBUILD_VK_MAKE(VkBuffer, vkCreateBuffer, info, buffer);
  block->span = halbuild_vulkan_span(buffer, 0, info.size);
  vkGetBufferMemoryRequirements(vulkan->context.device, buffer, &needs);
  HALBUILD_VK_STRUCT(allocation, MEMORY_ALLOCATE_INFO);
  allocation.allocationSize = needs.size;
  for (i = 0; i < offered.memoryTypeCount; ++i) {
    const VkMemoryPropertyFlags flags = offered.memoryTypes[i].propertyFlags;
    const uint32_t rank = (flags & needed) != needed ? 0 : (flags & liked) == liked ? 2 : 1;
    if (needs.memoryTypeBits >> i & 1 && rank > best) best = rank, allocation.memoryTypeIndex = i;
  }
  HALBUILD_VK_MAKE(VkDeviceMemory, vkAllocateMemory, allocation, memory);
  memcpy(&block->memory, &memory, sizeof block->memory);
  HALBUILD_VK(vkBindBufferMemory, (vulkan->context.device, buffer, memory, 0));
  if (!vulkan->mapped) {
    void *mapped;
    HALBUILD_VK(vkMapMemory, (vulkan->context.device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    vulkan->mapped = (char *)mapped;
  }
  return HALBUILD_SUCCESS;
}

static inline void halbuild_vulkan_free(halbuild_module *self, halbuild_block *block) {
  VkDevice device = ((const halbuild_vulkan_driver *)self->driver.state)->context.device;
  VkDeviceMemory memory;
  memcpy(&memory, &block->memory, sizeof block->memory);
  vkDestroyBuffer(device, halbuild_vulkan_buffer(block->span), NULL);
  vkFreeMemory(device, memory, NULL);
}

static inline void halbuild_vulkan_barrier(VkCommandBuffer commands, int is_for_host) {
  const VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  const VkAccessFlags reads =
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, writes | reads};
  if (is_for_host) barrier.dstAccessMask = VK_ACCESS_HOST_READ_BIT;
  vkCmdPipelineBarrier(commands, stages,
                       is_for_host ? (VkPipelineStageFlags)VK_PIPELINE_STAGE_HOST_BIT : stages, 0,
                       1, &barrier, 0, NULL, 0, NULL);
}

static inline halbuild_result halbuild_vulkan_begin(halbuild_module *self) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL,
                                         VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT, NULL};
  HALBUILD_VK(vkResetCommandPool, (vulkan->context.device, vulkan->command_pool, 0));
  HALBUILD_VK(vkBeginCommandBuffer, (vulkan->own_commands, &info));
  return HALBUILD_SUCCESS;
}

/* Submits the module's own command buffer, and waits for it. */
static inline halbuild_result halbuild_vulkan_submit(halbuild_module *self) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  VkSubmitInfo info;
  HALBUILD_VK_STRUCT(info, SUBMIT_INFO);
  info.commandBufferCount = 1;
  info.pCommandBuffers = &vulkan->own_commands;
  halbuild_vulkan_barrier(vulkan->own_commands, 1);
  HALBUILD_VK(vkEndCommandBuffer, (vulkan->own_commands));
  HALBUILD_VK(vkResetFences, (vulkan->context.device, 1, &vulkan->fence));
  HALBUILD_VK(vkQueueSubmit, (vulkan->context.queue, 1, &info, vulkan->fence));
  HALBUILD_VK(vkWaitForFences, (vulkan->context.device, 1, &vulkan->fence, VK_TRUE, UINT64_MAX));
  return HALBUILD_SUCCESS;
}

static inline halbuild_result halbuild_vulkan_copy(halbuild_module *self, halbuild_span span,
                                                   const void *from, void *to) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  VkBuffer buffer = halbuild_vulkan_buffer(span), staging = halbuild_vulkan_buffer(vulkan->staging);
  uint64_t done;
  for (done = 0; done < span.bytes; done += HALBUILD_STAGING_BYTES) {
    const uint64_t left = span.bytes - done, at = span.offset + done;
    const size_t bytes = left < HALBUILD_STAGING_BYTES ? (size_t)left : HALBUILD_STAGING_BYTES;
    const VkBufferCopy region = {from ? 0 : at, from ? at : 0, bytes};
    if (from) memcpy(vulkan->mapped, (const char *)from + done, bytes);
    HALBUILD_TRY(halbuild_vulkan_begin(self));
    halbuild_vulkan_barrier(vulkan->own_commands, 0);
    vkCmdCopyBuffer(vulkan->own_commands, from ? staging : buffer, from ? buffer : staging, 1,
                    &region);
    HALBUILD_TRY(halbuild_vulkan_submit(self));
    if (!from) memcpy((char *)to + done, vulkan->mapped, bytes);
  }
  return HALBUILD_SUCCESS;
}
