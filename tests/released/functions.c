/* What a C program may use of a module `m` with functions. Lines may be added, and never changed. */
#include "m_on_cpu.h"
#include "m_on_cuda.h"
#include "m_on_vulkan.h"

typedef halbuild_module *module;
typedef halbuild_result result;
typedef halbuild_span span;

typedef char results_keep_their_values[
    HALBUILD_SUCCESS == 0 && HALBUILD_ERROR_ARGUMENT == 1 && HALBUILD_ERROR_PARAMETER == 2 &&
    HALBUILD_ERROR_UNSUPPORTED == 3 && HALBUILD_ERROR_MEMORY == 4 && HALBUILD_ERROR_DEVICE == 5
    ? 1 : -1];

result (*const p1)(module, int64_t, span, span) = m_call_chain;
result (*const p2)(module, int64_t, uint64_t, double, int, int32_t, float, span) = m_call_scalars;
const char *(*const p3)(const halbuild_module *) = halbuild_message;
void (*const p4)(module) = halbuild_close;
result (*const p5)(module, uint64_t, span *) = halbuild_allocate;
result (*const p6)(module, const void *, size_t, span *) = halbuild_upload;
result (*const p7)(module, span, const void *, size_t) = halbuild_write;
result (*const p8)(module, span, void *, size_t) = halbuild_read;
void (*const p9)(module, span) = halbuild_free;
span (*const p10)(span, uint64_t, uint64_t) = halbuild_subspan;
result (*const p11)(module, const char *) = halbuild_load_parameters;
result (*const p12)(module, const char *, const void *, size_t) = halbuild_set_parameter;
result (*const p13)(module, const char *, span) = halbuild_bind_parameter;

result (*const cpu1)(module *, uint32_t) = m_open_cpu;
result (*const cpu2)(module *, const halbuild_threads *) = m_attach_cpu;
span (*const cpu3)(const void *, size_t) = halbuild_host_span;
void *(*const cpu4)(span) = halbuild_host_pointer;
const halbuild_threads cpu5 = {halbuild_thread_pool_run, NULL, 2};
const halbuild_threads cpu6 = {.run = halbuild_thread_pool_run, .context = NULL, .count = 2};

result (*const vulkan1)(module *, const char *) = m_open_vulkan;
result (*const vulkan2)(module *, const halbuild_vulkan_context *) = m_attach_vulkan;
result (*const vulkan3)(module, VkCommandBuffer) = halbuild_vulkan_use;
result (*const vulkan4)(module, VkCommandBuffer) = halbuild_vulkan_recycle;
span (*const vulkan5)(VkBuffer, uint64_t, uint64_t) = halbuild_vulkan_span;
VkBuffer (*const vulkan6)(span) = halbuild_vulkan_buffer;
const halbuild_vulkan_context vulkan7 = {
    .instance = NULL, .api_version = 0, .physical_device = NULL, .device = NULL, .enabled = NULL,
    .queue = NULL, .queue_family = 0};

result (*const cuda1)(module *, int) = m_open_cuda;
result (*const cuda2)(module *, CUstream) = m_attach_cuda;
result (*const cuda3)(module, CUstream) = halbuild_cuda_use;
span (*const cuda4)(CUdeviceptr, size_t) = halbuild_cuda_span;
CUdeviceptr (*const cuda5)(span) = halbuild_cuda_pointer;

result end_of(module m, span part, uint64_t *end) {
  HALBUILD_TRY(halbuild_read(m, part, NULL, 0));
  *end = part.offset + part.bytes;
  return HALBUILD_SUCCESS;
}
