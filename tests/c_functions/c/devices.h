/* Opening the module `m` in each of the ways that a program can. */
#include <pthread.h>

static VkCommandBuffer commands;
static halbuild_vulkan_context context;
static VkCommandPool command_pool;
static CUstream stream;

typedef struct part {
  pthread_t thread;
  void (*task)(void *, uint32_t);
  void *argument;
  uint32_t index;
} part;

static void *run_part(void *given) {
  const part *own = (const part *)given;
  own->task(own->argument, own->index);
  return NULL;
}

static void run_on_threads(void *waves, void (*task)(void *, uint32_t), void *argument,
                           uint32_t count) {
  part parts[3];
  uint32_t i;
  assert(count <= 3);
  ++*(int *)waves;
  for (i = count; i--;) {
    parts[i].task = task, parts[i].argument = argument, parts[i].index = i;
    assert(!pthread_create(&parts[i].thread, NULL, run_part, &parts[i]));
  }
  for (i = 0; i < count; ++i) pthread_join(parts[i].thread, NULL);
}

static int shared_waves;

/* A device as a program of its own would make it, with every feature of Vulkan 1.2 or with none. */
static void make_vulkan_device(const char *name, int with_features) {
  static const float priority = 1;
  static VkPhysicalDeviceVulkan12Features v12;
  static VkPhysicalDeviceVulkan11Features v11;
  static VkPhysicalDeviceFeatures2 features;
  static VkDeviceQueueCreateInfo queue;
  static VkDeviceCreateInfo created;
  VkApplicationInfo application;
  VkInstanceCreateInfo instance;
  VkCommandPoolCreateInfo pool;
  VkCommandBufferAllocateInfo buffer;
  VkPhysicalDevice found[8];
  VkPhysicalDeviceProperties properties;
  uint32_t count = 8;
  HALBUILD_VK_STRUCT(application, APPLICATION_INFO);
  application.apiVersion = context.api_version = VK_API_VERSION_1_2;
  HALBUILD_VK_STRUCT(instance, INSTANCE_CREATE_INFO);
  instance.pApplicationInfo = &application;
  assert(!vkCreateInstance(&instance, NULL, &context.instance));
  assert(!vkEnumeratePhysicalDevices(context.instance, &count, found));
  do {
    assert(count);
    vkGetPhysicalDeviceProperties(context.physical_device = found[--count], &properties);
  } while (!strstr(properties.deviceName, name));
  HALBUILD_VK_STRUCT(v12, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  HALBUILD_VK_STRUCT(v11, PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
  HALBUILD_VK_STRUCT(features, PHYSICAL_DEVICE_FEATURES_2);
  features.pNext = &v11, v11.pNext = &v12;
  if (with_features) vkGetPhysicalDeviceFeatures2(context.physical_device, &features);
  HALBUILD_VK_STRUCT(queue, DEVICE_QUEUE_CREATE_INFO);
  queue.queueCount = 1, queue.pQueuePriorities = &priority;
  HALBUILD_VK_STRUCT(created, DEVICE_CREATE_INFO);
  created.pNext = &features, created.queueCreateInfoCount = 1, created.pQueueCreateInfos = &queue;
  context.enabled = &created;
  assert(!vkCreateDevice(context.physical_device, &created, NULL, &context.device));
  vkGetDeviceQueue(context.device, 0, 0, &context.queue);
  HALBUILD_VK_STRUCT(pool, COMMAND_POOL_CREATE_INFO);
  assert(!(vkCreateCommandPool)(context.device, &pool, NULL, &command_pool));
  HALBUILD_VK_STRUCT(buffer, COMMAND_BUFFER_ALLOCATE_INFO);
  buffer.commandPool = command_pool, buffer.commandBufferCount = 1;
  assert(!vkAllocateCommandBuffers(context.device, &buffer, &commands));
}

static void make_cuda_stream(void) {
  CUcontext made;
  assert(!cuInit(0) && !cuDevicePrimaryCtxRetain(&made, 0) && !cuCtxPushCurrent(made));
  assert(!cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING) && !cuCtxPopCurrent(&made));
}

/* `way` is a word, and `name` is part of a Vulkan device's name. */
static void make_device(const char *way, const char *name) {
  if (!strcmp(way, "commands")) make_vulkan_device(name, 1);
  if (!strcmp(way, "featureless")) make_vulkan_device(name, 0);
  if (!strcmp(way, "stream")) make_cuda_stream();
}

static halbuild_result open_module(halbuild_module **m, const char *way, const char *name) {
  const halbuild_threads threads = {run_on_threads, &shared_waves, 3};
  if (commands) return m_attach_vulkan(m, &context);
  if (stream) return m_attach_cuda(m, stream);
  if (!strcmp(way, "vulkan")) return m_open_vulkan(m, name);
  if (!strcmp(way, "cuda")) return m_open_cuda(m, atoi(name));
  if (!strcmp(way, "pool")) return m_open_cpu(m, 3);
  return m_attach_cpu(m, strcmp(way, "threads") ? NULL : &threads);
}

static void begin_calls(halbuild_module *m) {
  VkCommandBufferBeginInfo info;
  if (!commands) return;
  HALBUILD_VK_STRUCT(info, COMMAND_BUFFER_BEGIN_INFO);
  assert(!vkResetCommandPool(context.device, command_pool, 0));
  assert(!vkBeginCommandBuffer(commands, &info) && !halbuild_vulkan_use(m, commands));
}

static void finish_calls(halbuild_module *m) {
  VkSubmitInfo info;
  if (!commands) return;
  HALBUILD_VK_STRUCT(info, SUBMIT_INFO);
  info.commandBufferCount = 1, info.pCommandBuffers = &commands;
  assert(!vkEndCommandBuffer(commands) && !vkQueueSubmit(context.queue, 1, &info, VK_NULL_HANDLE));
  assert(!vkQueueWaitIdle(context.queue) && !halbuild_vulkan_recycle(m, commands));
}

static void destroy_device(void) {
  if (stream) assert(!cuStreamDestroy(stream) && !cuDevicePrimaryCtxRelease(0));
  if (!commands) return;
  vkDestroyCommandPool(context.device, command_pool, NULL);
  vkDestroyDevice(context.device, NULL);
  vkDestroyInstance(context.instance, NULL);
}
