/* main WAY DEVICE SCENARIO [WORD...]
 *
 * Opens the module `m` and runs one of the scenarios, which print what they find. */
#include <assert.h>
#include <vulkan/vulkan.h>

/* The drivers are headers, so these macros let a scenario count their calls, and fail them. */
static long until_failure = -1;
static int failed_on_purpose(void) { return until_failure >= 0 && !until_failure--; }
#define FALLIBLE(call) (failed_on_purpose() ? VK_ERROR_OUT_OF_DEVICE_MEMORY : call)
static unsigned descriptor_writes, pipeline_layouts;
#define vkAllocateDescriptorSets(...) FALLIBLE(vkAllocateDescriptorSets(__VA_ARGS__))
#define vkAllocateMemory(...) FALLIBLE(vkAllocateMemory(__VA_ARGS__))
#define vkCreateBuffer(...) FALLIBLE(vkCreateBuffer(__VA_ARGS__))
#define vkCreateCommandPool(...) FALLIBLE(vkCreateCommandPool(__VA_ARGS__))
#define vkCreateComputePipelines(...) FALLIBLE(vkCreateComputePipelines(__VA_ARGS__))
#define vkCreateDescriptorPool(...) FALLIBLE(vkCreateDescriptorPool(__VA_ARGS__))
#define vkCreateDescriptorSetLayout(...) FALLIBLE(vkCreateDescriptorSetLayout(__VA_ARGS__))
#define vkCreatePipelineLayout(...) \
  (++pipeline_layouts, FALLIBLE(vkCreatePipelineLayout(__VA_ARGS__)))
#define vkCreateShaderModule(...) FALLIBLE(vkCreateShaderModule(__VA_ARGS__))
#define vkUpdateDescriptorSets(device, count, ...) \
  (descriptor_writes += count, vkUpdateDescriptorSets(device, count, __VA_ARGS__))

#include "m_on_cpu.h"
#include "m_on_cuda.h"
#include "m_on_vulkan.h"

/* The linker sends the program's own allocations here. */
void *__real_malloc(size_t);
void *__real_calloc(size_t, size_t);
void *__wrap_malloc(size_t bytes) { return failed_on_purpose() ? NULL : __real_malloc(bytes); }
void *__wrap_calloc(size_t count, size_t bytes) {
  return failed_on_purpose() ? NULL : __real_calloc(count, bytes);
}

#include "devices.h"
#include "replay.h"
#include "scenarios.h"

int main(int argc, char **argv) {
  const char *way = argv[1], *name = argv[2], *scenario = argv[3];
  halbuild_module *m = NULL;
  assert(argc > 3);
  make_device(way, name);
  if (!strcmp(scenario, "starve")) {
    starve(way, name, argv[4]);
  } else if (open_module(&m, way, name)) {
    show(m, m_call_chain(m, 0, nothing, nothing));
  } else {
    if (!strcmp(scenario, "replay")) replay(m, argv + 4);
    if (!strcmp(scenario, "mistakes")) make_mistakes(m);
    if (!strcmp(scenario, "writes")) count_writes(m);
    if (!strcmp(scenario, "load")) load_each(m, argv + 4);
    if (!strcmp(scenario, "weigh")) weigh_each(m, argv + 4);
    if (!strcmp(scenario, "give")) give_parameters(m);
    if (!strcmp(scenario, "leak")) m = NULL;
    if (!strcmp(way, "threads")) assert(shared_waves);
  }
  halbuild_close(m);
  destroy_device();
  return 0;
}
