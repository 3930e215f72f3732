/* Calls. --------------------------------------------------------------------------------------- */

static inline void halbuild_vulkan_free_sets(VkDevice device, halbuild_vulkan_sets *sets) {
  while (sets) {
    halbuild_vulkan_sets *next = sets->next;
    vkDestroyDescriptorPool(device, sets->pool, NULL);
    free((void *)sets->layouts);
    free(sets->sets);
    free(sets->written);
    free(sets);
    sets = next;
  }
}

static inline halbuild_result halbuild_vulkan_make_sets(halbuild_module *self,
                                                        const halbuild_function_info *function,
                                                        halbuild_vulkan_sets *sets) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  /* No count may be 0, so each starts at 1. */
  VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1},
                                  {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1}};
  VkDescriptorPoolCreateInfo pool = {
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, NULL, 0, 1, 2, sizes};
  uint32_t i, slot;
  for (i = 0; i < function->dispatch_count; ++i) {
    const halbuild_vulkan_layout *layout = vulkan->kernels[self->dispatched[i]].layout;
    for (slot = 0; slot < layout->map->slot_count; ++slot)
      ++sizes[layout->map->slots[slot].is_uniform].descriptorCount;
    pool.maxSets += layout->set_count;
    if (layout->set_count > sets->stride) sets->stride = layout->set_count;
  }
  sets->function = function->ordinal;
  if (!(sets->layouts = HALBUILD_NEW(const halbuild_vulkan_layout *, function->dispatch_count)) ||
      !(sets->sets = HALBUILD_NEW(VkDescriptorSet, function->dispatch_count * sets->stride)) ||
      !(sets->written = HALBUILD_NEW(halbuild_span, self->program->max_bindings)))
    return halbuild_no_memory(self);
  HALBUILD_VK_MAKE(VkDescriptorPool, vkCreateDescriptorPool, pool, sets->pool);
  for (i = 0; i < function->dispatch_count; ++i) {
    const halbuild_vulkan_layout *layout = vulkan->kernels[self->dispatched[i]].layout;
    const VkDescriptorSetAllocateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                              sets->pool, layout->set_count, layout->sets};
    sets->layouts[i] = layout;
    if (layout->set_count)
      HALBUILD_VK(vkAllocateDescriptorSets,
                  (vulkan->context.device, &info, sets->sets + i * sets->stride));
  }
  return HALBUILD_SUCCESS;
}

/* The link to idle sets that have this call's layouts, or else to the end of the list. */
static inline halbuild_vulkan_sets **halbuild_vulkan_find_sets(
    const halbuild_module *self, const halbuild_function_info *function) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  halbuild_vulkan_sets **link;
  for (link = &vulkan->idle[function->ordinal]; *link; link = &(*link)->next) {
    uint32_t i = 0;
    while (i < function->dispatch_count &&
           (*link)->layouts[i] == vulkan->kernels[self->dispatched[i]].layout)
      ++i;
    if (i == function->dispatch_count) break;
  }
  return link;
}

static inline void halbuild_vulkan_write_sets(const halbuild_module *self,
                                              halbuild_vulkan_sets *sets, size_t step_count) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  const halbuild_step *step;
  uint32_t count = 0, i;
  if (sets->generation != self->generation)
    memset(sets->written, 0, self->program->max_bindings * sizeof *sets->written);
  sets->generation = self->generation;
  for (step = self->steps; step < self->steps + step_count; ++step) {
    const halbuild_slot_map *map =
        step->kind == HALBUILD_STEP_LAUNCH ? self->kernels[step->kernel].map : NULL;
    for (i = 0; map && i < map->slot_count; ++i) {
      const halbuild_slot *slot = &map->slots[i];
      const halbuild_span span = step->bindings[i].span;
      halbuild_span *written = &sets->written[step->bindings + i - self->bindings];
      /* A range cannot be empty. One byte is less than any element, so lengths are still 0. */
      const VkDescriptorBufferInfo info = {halbuild_vulkan_buffer(span), span.offset,
                                           span.bytes ? span.bytes : 1};
      VkWriteDescriptorSet *write = &vulkan->writes[count];
      if (!step->bindings[i].is_indirect && written->handle == span.handle &&
          written->offset == span.offset && written->bytes == span.bytes)
        continue;
      *written = span;
      vulkan->infos[count] = info;
      write->sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET;
      write->dstSet = sets->sets[step->dispatch * sets->stride + slot->set];
      write->dstBinding = slot->ordinal;
      write->dstArrayElement = slot->element;
      write->descriptorCount = 1;
      write->descriptorType = halbuild_vulkan_type(slot);
      write->pBufferInfo = &vulkan->infos[count++];
    }
  }
  vkUpdateDescriptorSets(vulkan->context.device, count, vulkan->writes, 0, NULL);
}

/* vkCmdFillBuffer takes whole words, so the rest is copied from the zeros in the staging buffer. */
static inline void halbuild_vulkan_fill(const halbuild_vulkan_driver *vulkan,
                                        VkCommandBuffer commands, const halbuild_step *step) {
  const halbuild_span span = step->bindings->span;
  const uint64_t rest = span.bytes % 4, words = span.bytes - rest;
  const VkBufferCopy tail = {HALBUILD_STAGING_BYTES, span.offset + words, rest};
  VkBuffer buffer = halbuild_vulkan_buffer(span);
  if (words) vkCmdFillBuffer(commands, buffer, span.offset, words, step->word);
  if (rest) vkCmdCopyBuffer(commands, halbuild_vulkan_buffer(vulkan->staging), buffer, 1, &tail);
}

static inline void halbuild_vulkan_record(const halbuild_module *self, VkCommandBuffer commands,
                                          const halbuild_vulkan_sets *sets, size_t step_count) {
  const halbuild_vulkan_driver *vulkan = (const halbuild_vulkan_driver *)self->driver.state;
  const halbuild_vulkan_kernel *bound = NULL;
  const halbuild_step *step;
  halbuild_vulkan_barrier(commands, 0); /* The call before this one used the same arena. */
  for (step = self->steps; step < self->steps + step_count; ++step) {
    if (step->kind == HALBUILD_STEP_BARRIER) {
      halbuild_vulkan_barrier(commands, 0);
    } else if (step->kind == HALBUILD_STEP_FILL) {
      halbuild_vulkan_fill(vulkan, commands, step);
    } else {
      const halbuild_vulkan_kernel *kernel = &vulkan->kernels[step->kernel];
      const halbuild_vulkan_layout *layout = kernel->layout;
      if (kernel != bound)
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, kernel->pipeline);
      bound = kernel;
      if (layout->set_count)
        vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout->handle, 0,
                                layout->set_count, sets->sets + step->dispatch * sets->stride, 0,
                                NULL);
      if (layout->map->push_bytes)
        vkCmdPushConstants(commands, layout->handle, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           layout->map->push_bytes, step->push);
      vkCmdDispatch(commands, step->workgroups[0], step->workgroups[1], step->workgroups[2]);
    }
  }
}

static inline halbuild_result halbuild_vulkan_run(halbuild_module *self,
                                                  const halbuild_function_info *function,
                                                  size_t step_count) {
  halbuild_vulkan_driver *vulkan = (halbuild_vulkan_driver *)self->driver.state;
  halbuild_vulkan_sets **idle = halbuild_vulkan_find_sets(self, function), *sets = *idle;
  if (!sets) {
    halbuild_result result;
    if (!(sets = HALBUILD_NEW(halbuild_vulkan_sets, 0))) return halbuild_no_memory(self);
    if ((result = halbuild_vulkan_make_sets(self, function, sets)) != HALBUILD_SUCCESS) {
      halbuild_vulkan_free_sets(vulkan->context.device, sets);
      return result;
    }
    *idle = sets;
  }
  if (!vulkan->callers_commands) HALBUILD_TRY(halbuild_vulkan_begin(self));
  halbuild_vulkan_write_sets(self, sets, step_count);
  sets->user = vulkan->callers_commands ? vulkan->callers_commands : vulkan->own_commands;
  halbuild_vulkan_record(self, sets->user, sets, step_count);
  if (!vulkan->callers_commands) return halbuild_vulkan_submit(self);
  *idle = sets->next;
  sets->next = vulkan->busy;
  vulkan->busy = sets;
  self->driver.is_busy = 1;
  return HALBUILD_SUCCESS;
}

static inline halbuild_result halbuild_vulkan_usable(halbuild_module *self) {
  HALBUILD_TRY(halbuild_usable(self));
  if (self->driver.space == HALBUILD_VULKAN_SPACE) return HALBUILD_SUCCESS;
  return halbuild_fail(self, HALBUILD_ERROR_ARGUMENT, "the module is not on Vulkan");
}

/* Later calls are recorded into this command buffer, which the caller begins, ends and submits.
 * With VK_NULL_HANDLE, as at first, each call is submitted and waited for. */
static inline halbuild_result halbuild_vulkan_use(halbuild_module *self, VkCommandBuffer commands) {
  HALBUILD_TRY(halbuild_vulkan_usable(self));
  ((halbuild_vulkan_driver *)self->driver.state)->callers_commands = commands;
  return HALBUILD_SUCCESS;
}

/* Says that what was recorded into this command buffer has ended and will not be submitted again,
 * so that later calls may have its descriptor sets. */
static inline halbuild_result halbuild_vulkan_recycle(halbuild_module *self,
                                                      VkCommandBuffer commands) {
  halbuild_vulkan_driver *vulkan;
  halbuild_vulkan_sets **link, *sets;
  HALBUILD_TRY(halbuild_vulkan_usable(self));
  vulkan = (halbuild_vulkan_driver *)self->driver.state;
  for (link = &vulkan->busy; (sets = *link) != NULL;) {
    if (sets->user != commands) {
      link = &sets->next;
      continue;
    }
    *link = sets->next;
    sets->next = vulkan->idle[sets->function];
    vulkan->idle[sets->function] = sets;
  }
  self->driver.is_busy = vulkan->busy != NULL;
  if (!vulkan->busy) halbuild_free_retired(self);
  return HALBUILD_SUCCESS;
}
