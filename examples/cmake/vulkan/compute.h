// As little Vulkan as will run a halbuild_variant. Its bindings must be buffers in set 0.
#pragma once

#include <vulkan/vulkan.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "maps_embed.h"

#define MUST(call)                                          \
  if (VkResult result = (call); result < 0) {               \
    std::fprintf(stderr, "%s gave %d\n", #call, result);    \
    std::exit(1);                                           \
  }

struct Buffer {
  VkBuffer handle;
  VkDeviceMemory memory;
  uint32_t *words;
};

class Compute {
 public:
  const halbuild_device *description;

  explicit Compute(bool with_features) {
    VkApplicationInfo application{VK_STRUCTURE_TYPE_APPLICATION_INFO};
    application.apiVersion = VK_API_VERSION_1_2;
    VkInstanceCreateInfo instance_info{VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    instance_info.pApplicationInfo = &application;
    MUST(vkCreateInstance(&instance_info, nullptr, &instance_));
    uint32_t count = 1;
    MUST(vkEnumeratePhysicalDevices(instance_, &count, &physical_));
    MUST(count ? VK_SUCCESS : VK_ERROR_INCOMPATIBLE_DRIVER);
    vkGetPhysicalDeviceProperties2(physical_, &properties_);
    VkPhysicalDeviceFeatures2 features{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    if (with_features) vkGetPhysicalDeviceFeatures2(physical_, &features);

    VkQueueFamilyProperties families[16];
    vkGetPhysicalDeviceQueueFamilyProperties(physical_, &(count = 16), families);
    while (family_ + 1 < count && !(families[family_].queueFlags & VK_QUEUE_COMPUTE_BIT)) ++family_;
    const float priority = 1;
    VkDeviceQueueCreateInfo queue_info{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, family_, 1, &priority};
    VkDeviceCreateInfo info{VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &queue_info};
    MUST(vkCreateDevice(physical_, &info, nullptr, &device_));
    description = maps_describe_vulkan(&storage_, &properties_, &info, application.apiVersion);
  }

  Compute(const Compute &) = delete;

  ~Compute() {
    for (const Buffer &buffer : buffers_) {
      vkDestroyBuffer(device_, buffer.handle, nullptr);
      vkFreeMemory(device_, buffer.memory, nullptr);
    }
    vkDestroyDevice(device_, nullptr);
    vkDestroyInstance(instance_, nullptr);
  }

  // Mapped, until this is destroyed.
  Buffer buffer(uint32_t words) {
    Buffer buffer;
    VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, 4ull * words,
                            VK_BUFFER_USAGE_STORAGE_BUFFER_BIT};
    MUST(vkCreateBuffer(device_, &info, nullptr, &buffer.handle));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device_, buffer.handle, &needs);
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(physical_, &memory);
    uint32_t type = 0;  // Vulkan promises one that is visible and coherent
    while (!(needs.memoryTypeBits >> type & 1) ||
           !(memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
      ++type;
    VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size, type};
    MUST(vkAllocateMemory(device_, &allocation, nullptr, &buffer.memory));
    MUST(vkBindBufferMemory(device_, buffer.handle, buffer.memory, 0));
    void *mapped;
    MUST(vkMapMemory(device_, buffer.memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    buffer.words = static_cast<uint32_t *>(mapped);
    return buffers_.emplace_back(buffer);
  }

  // Makes a pipeline from what the variant says of itself, runs it, and waits.
  void dispatch(const halbuild_variant &variant, const std::vector<Buffer> &buffers,
                const void *push, uint32_t workgroups) {
    const halbuild_layout &layout = *variant.layout;
    std::vector<VkDescriptorSetLayoutBinding> bindings;
    std::vector<VkDescriptorPoolSize> sizes;
    for (uint32_t i = 0; i < layout.binding_count; ++i) {
      const halbuild_binding &binding = layout.bindings[i];
      const auto type = VkDescriptorType(binding.type);
      bindings.push_back({binding.ordinal, type, binding.count, VK_SHADER_STAGE_COMPUTE_BIT});
      sizes.push_back({type, binding.count});
    }
    VkDescriptorSetLayout set_layout;
    VkDescriptorSetLayoutCreateInfo set_info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                             nullptr, 0, layout.binding_count, bindings.data()};
    MUST(vkCreateDescriptorSetLayout(device_, &set_info, nullptr, &set_layout));
    VkPipelineLayout pipeline_layout;
    VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, layout.push_bytes};
    VkPipelineLayoutCreateInfo layout_info{
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &set_layout, 1, &range};
    MUST(vkCreatePipelineLayout(device_, &layout_info, nullptr, &pipeline_layout));
    VkPipeline pipeline = create_pipeline(variant, pipeline_layout);

    VkDescriptorPool pool;
    VkDescriptorPoolCreateInfo pool_info{VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0,
                                         1, layout.binding_count, sizes.data()};
    MUST(vkCreateDescriptorPool(device_, &pool_info, nullptr, &pool));
    VkDescriptorSet set;
    VkDescriptorSetAllocateInfo allocation{
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool, 1, &set_layout};
    MUST(vkAllocateDescriptorSets(device_, &allocation, &set));
    for (uint32_t i = 0; i < layout.binding_count; ++i) {
      VkDescriptorBufferInfo whole{buffers[i].handle, 0, VK_WHOLE_SIZE};
      VkWriteDescriptorSet write{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, nullptr, set,
                                 bindings[i].binding, 0, 1, sizes[i].type, nullptr, &whole};
      vkUpdateDescriptorSets(device_, 1, &write, 0, nullptr);
    }

    submit([&](VkCommandBuffer commands) {
      const auto compute = VK_PIPELINE_BIND_POINT_COMPUTE;
      vkCmdBindPipeline(commands, compute, pipeline);
      vkCmdBindDescriptorSets(commands, compute, pipeline_layout, 0, 1, &set, 0, nullptr);
      vkCmdPushConstants(commands, pipeline_layout, range.stageFlags, 0, range.size, push);
      vkCmdDispatch(commands, workgroups, 1, 1);
      VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_SHADER_WRITE_BIT,
                              VK_ACCESS_HOST_READ_BIT};
      vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                           VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, nullptr, 0, nullptr);
    });
    vkDestroyDescriptorPool(device_, pool, nullptr);
    vkDestroyPipeline(device_, pipeline, nullptr);
    vkDestroyPipelineLayout(device_, pipeline_layout, nullptr);
    vkDestroyDescriptorSetLayout(device_, set_layout, nullptr);
  }

 private:
  VkPipeline create_pipeline(const halbuild_variant &variant, VkPipelineLayout layout) {
    VkShaderModule shader;
    VkShaderModuleCreateInfo code{VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                  variant.code_bytes, static_cast<const uint32_t *>(variant.code)};
    MUST(vkCreateShaderModule(device_, &code, nullptr, &shader));
    VkComputePipelineCreateInfo info{VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO};
    info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, nullptr, 0,
                  VK_SHADER_STAGE_COMPUTE_BIT, shader, variant.entry_point};
    if (variant.full_subgroups)
      info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
        VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
        maps_subgroup_size(&variant, description)};
    if (size.requiredSubgroupSize) info.stage.pNext = &size;
    info.layout = layout;
    VkPipeline pipeline;
    MUST(vkCreateComputePipelines(device_, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline));
    vkDestroyShaderModule(device_, shader, nullptr);
    return pipeline;
  }

  template <class Record>
  void submit(Record record) {
    VkCommandPool pool;
    VkCommandPoolCreateInfo pool_info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, family_};
    MUST(vkCreateCommandPool(device_, &pool_info, nullptr, &pool));
    VkCommandBuffer commands;
    VkCommandBufferAllocateInfo allocation{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                           pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    MUST(vkAllocateCommandBuffers(device_, &allocation, &commands));
    VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    MUST(vkBeginCommandBuffer(commands, &begin));
    record(commands);
    MUST(vkEndCommandBuffer(commands));
    VkQueue queue;
    vkGetDeviceQueue(device_, family_, 0, &queue);
    VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands};
    MUST(vkQueueSubmit(queue, 1, &info, VK_NULL_HANDLE));
    MUST(vkQueueWaitIdle(queue));
    vkDestroyCommandPool(device_, pool, nullptr);
  }

  VkPhysicalDeviceSubgroupProperties subgroup_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceProperties2 properties_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroup_};
  maps_vulkan_device storage_;
  VkInstance instance_;
  VkPhysicalDevice physical_;
  VkDevice device_;
  uint32_t family_ = 0;
  std::vector<Buffer> buffers_;
};
