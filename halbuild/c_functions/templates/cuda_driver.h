/* The program's own memory. It must start at a multiple of 16 bytes. */
static inline halbuild_span halbuild_cuda_span(CUdeviceptr address, size_t bytes) {
  const halbuild_span span = {address, 0, bytes, HALBUILD_CUDA_SPACE};
  return span;
}

static inline CUdeviceptr halbuild_cuda_pointer(halbuild_span span) {
  return (CUdeviceptr)(span.handle + span.offset);
}

typedef struct halbuild_cuda_kernel {
  const void *ptx; /* Kernels of one PTX file share a module, which only the first holds. */
  CUmodule loaded;
  CUfunction function;
  uint32_t dynamic_shared_bytes;
} halbuild_cuda_kernel;

typedef struct halbuild_cuda_driver {
  halbuild_embedded embedded;
  int wanted;      /* The index of a device to open. */
  int is_attached; /* Whether the context and the stream are the caller's instead. */
  CUdevice device;
  CUcontext context;
  CUstream stream, own_stream;
  halbuild_device described;
  char architecture[32];
  halbuild_cuda_kernel *kernels;
  uint64_t *values; /* A launch's addresses and sizes. */
  void **arguments;
} halbuild_cuda_driver;

static inline halbuild_result halbuild_cuda_check(halbuild_module *self, const char *call,
                                                  CUresult status) {
  const char *name = NULL;
  if (status == CUDA_SUCCESS) return HALBUILD_SUCCESS;
  cuGetErrorName(status, &name);
  return halbuild_fail(self,
                       status == CUDA_ERROR_OUT_OF_MEMORY ? HALBUILD_ERROR_MEMORY
                       : status == CUDA_ERROR_NO_DEVICE || status == CUDA_ERROR_INVALID_DEVICE
                           ? HALBUILD_ERROR_UNSUPPORTED
                           : HALBUILD_ERROR_DEVICE,
                       "%s failed with %s", call, name ? name : "an unknown error");
}

#define HALBUILD_CU(call, arguments) halbuild_cuda_check(self, #call, call arguments)

/* The module's context is current only while it works, so any thread may call it. */
static inline halbuild_result halbuild_cuda_enter(halbuild_module *self) {
  return HALBUILD_CU(cuCtxPushCurrent, (((halbuild_cuda_driver *)self->driver.state)->context));
}

static inline halbuild_result halbuild_cuda_leave(halbuild_result result) {
  CUcontext popped;
  cuCtxPopCurrent(&popped);
  return result;
}

static inline halbuild_result halbuild_cuda_load(halbuild_module *self, uint32_t ordinal,
                                                 const halbuild_variant *variant) {
  halbuild_cuda_kernel *kernels = ((halbuild_cuda_driver *)self->driver.state)->kernels;
  halbuild_cuda_kernel *own = &kernels[ordinal], *holder = kernels,
                       *end = kernels + self->program->kernel_count;
  while (holder < end && holder->ptx != variant->code) ++holder;
  if (holder == end) {
    holder = own;
    HALBUILD_TRY(HALBUILD_CU(cuModuleLoadData, (&holder->loaded, variant->code)));
    holder->ptx = variant->code;
  }
  HALBUILD_TRY(
      HALBUILD_CU(cuModuleGetFunction, (&own->function, holder->loaded, variant->entry_point)));
  if (variant->shared_bytes <= ${static_shared_bytes}) return HALBUILD_SUCCESS;
  own->dynamic_shared_bytes = variant->shared_bytes;
  return HALBUILD_CU(
      cuFuncSetAttribute,
      (own->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)variant->shared_bytes));
}

static inline halbuild_result halbuild_cuda_prepare(halbuild_module *self, uint32_t ordinal) {
  const halbuild_cuda_driver *cuda = (const halbuild_cuda_driver *)self->driver.state;
  const halbuild_variant *variant =
      halbuild_choose_variant(self, ordinal, &cuda->embedded, &cuda->described);
  if (!variant) return HALBUILD_ERROR_UNSUPPORTED;
  HALBUILD_TRY(halbuild_choose_map(self, ordinal, variant->targets[0]));
  HALBUILD_TRY(halbuild_cuda_enter(self));
  return halbuild_cuda_leave(halbuild_cuda_load(self, ordinal, variant));
}

static inline halbuild_result halbuild_cuda_allocate(halbuild_module *self, halbuild_block *block) {
  CUdeviceptr address = 0;
  HALBUILD_TRY(halbuild_cuda_enter(self));
  HALBUILD_TRY(halbuild_cuda_leave(HALBUILD_CU(cuMemAlloc, (&address, (size_t)block->span.bytes))));
  block->span.handle = address;
  return HALBUILD_SUCCESS;
}

static inline void halbuild_cuda_release(halbuild_module *self, halbuild_block *block) {
  const halbuild_cuda_driver *cuda = (const halbuild_cuda_driver *)self->driver.state;
  if (!block->span.handle || cuCtxPushCurrent(cuda->context)) return;
  cuStreamSynchronize(cuda->stream);
  cuMemFree((CUdeviceptr)block->span.handle);
  halbuild_cuda_leave(HALBUILD_SUCCESS);
}

static inline halbuild_result halbuild_cuda_copy(halbuild_module *self, halbuild_span span,
                                                 const void *from, void *to) {
  CUstream stream = ((const halbuild_cuda_driver *)self->driver.state)->stream;
  const CUdeviceptr address = halbuild_cuda_pointer(span);
  halbuild_result result;
  HALBUILD_TRY(halbuild_cuda_enter(self));
  result = from ? HALBUILD_CU(cuMemcpyHtoDAsync, (address, from, (size_t)span.bytes, stream))
                : HALBUILD_CU(cuMemcpyDtoHAsync, (to, address, (size_t)span.bytes, stream));
  return halbuild_cuda_leave(result ? result : HALBUILD_CU(cuStreamSynchronize, (stream)));
}

/* A kernel takes an address and a size for each binding, and then each word that is pushed. */
static inline halbuild_result halbuild_cuda_launch(halbuild_module *self,
                                                   const halbuild_step *step) {
  const halbuild_cuda_driver *cuda = (const halbuild_cuda_driver *)self->driver.state;
  const halbuild_kernel *kernel = &self->kernels[step->kernel];
  const halbuild_cuda_kernel *loaded = &cuda->kernels[step->kernel];
  const uint32_t *grid = step->workgroups, *block = kernel->workgroup_size;
  void **argument = cuda->arguments;
  uint64_t *value = cuda->values;
  uint32_t i;
  for (i = 0; i < kernel->map->slot_count; ++i) {
    *value = halbuild_cuda_pointer(step->bindings[i].span), *argument++ = value++;
    *value = step->bindings[i].span.bytes, *argument++ = value++;
  }
  for (i = 0; i < kernel->map->push_bytes; i += 4) *argument++ = (char *)step->push + i;
  return HALBUILD_CU(cuLaunchKernel,
                     (loaded->function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                      loaded->dynamic_shared_bytes, cuda->stream, cuda->arguments, NULL));
}

static inline halbuild_result halbuild_cuda_fill(halbuild_module *self, const halbuild_step *step) {
  CUstream stream = ((const halbuild_cuda_driver *)self->driver.state)->stream;
  const CUdeviceptr address = halbuild_cuda_pointer(step->bindings->span);
  const size_t bytes = (size_t)step->bindings->span.bytes;
  if (step->word) return HALBUILD_CU(cuMemsetD32Async, (address, step->word, bytes / 4, stream));
  return HALBUILD_CU(cuMemsetD8Async, (address, 0, bytes, stream));
}

/* A stream runs in order, so a barrier is nothing. */
static inline halbuild_result halbuild_cuda_run(halbuild_module *self,
                                                const halbuild_function_info *function,
                                                size_t step_count) {
  const halbuild_step *step = self->steps;
  halbuild_result result = HALBUILD_SUCCESS;
  (void)function;
  HALBUILD_TRY(halbuild_cuda_enter(self));
  for (; step_count && !result; --step_count, ++step)
    if (step->kind == HALBUILD_STEP_LAUNCH) result = halbuild_cuda_launch(self, step);
    else if (step->kind == HALBUILD_STEP_FILL) result = halbuild_cuda_fill(self, step);
  return halbuild_cuda_leave(result);
}

static inline void halbuild_cuda_close(halbuild_module *self) {
  const halbuild_cuda_driver *cuda = (const halbuild_cuda_driver *)self->driver.state;
  uint32_t i;
  if (cuda->context && !cuCtxPushCurrent(cuda->context)) {
    for (i = 0; i < self->program->kernel_count; ++i)
      if (cuda->kernels[i].ptx) cuModuleUnload(cuda->kernels[i].loaded);
    if (cuda->own_stream) cuStreamDestroy(cuda->own_stream);
    halbuild_cuda_leave(HALBUILD_SUCCESS);
  }
  if (cuda->context && !cuda->is_attached) cuDevicePrimaryCtxRelease(cuda->device);
  free(cuda->kernels);
  free(cuda->values);
  free(cuda->arguments);
}

static inline halbuild_result halbuild_cuda_describe(halbuild_module *self) {
  halbuild_cuda_driver *cuda = (halbuild_cuda_driver *)self->driver.state;
  halbuild_device *device = &cuda->described;
  uint32_t major = 0, minor = 0, *grid = self->driver.max_workgroups;
  const struct {
    CUdevice_attribute name;
    uint32_t *value;
  } asked[] = {{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
               {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
               {CU_DEVICE_ATTRIBUTE_WARP_SIZE, &device->subgroup_size},
               {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &device->max_invocations},
               {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &device->max_shared_bytes},
               {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &grid[0]},
               {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &grid[1]},
               {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &grid[2]}};
  int value = 0;
  size_t i;
  for (i = 0; i < sizeof asked / sizeof *asked; ++i) {
    HALBUILD_TRY(HALBUILD_CU(cuDeviceGetAttribute, (&value, asked[i].name, cuda->device)));
    *asked[i].value = (uint32_t)value;
  }
  HALBUILD_TRY(HALBUILD_CU(cuDeviceGetName, (self->driver.device_name,
                                             (int)sizeof self->driver.device_name, cuda->device)));
  HALBUILD_TRY(HALBUILD_CU(cuDriverGetVersion, (&value)));
  snprintf(cuda->architecture, sizeof cuda->architecture, "sm_%u%u", (unsigned)major,
           (unsigned)minor);
  device->kind = "cuda";
  device->name = self->driver.device_name;
  device->architecture = cuda->architecture;
  device->driver_version = (uint32_t)value;
  return HALBUILD_SUCCESS;
}

static inline halbuild_result halbuild_cuda_start(halbuild_module *self, const void *options) {
  const halbuild_program *program = self->program;
  halbuild_driver *driver = &self->driver;
  halbuild_cuda_driver *cuda = (halbuild_cuda_driver *)driver->state;
  CUcontext context = NULL;
  CUstream stream = NULL;
  *cuda = *(const halbuild_cuda_driver *)options;
  driver->space = HALBUILD_CUDA_SPACE;
  driver->alignment[0] = driver->alignment[1] = 16;
  driver->max_bytes[0] = driver->max_bytes[1] = SIZE_MAX;
  driver->is_busy = cuda->is_attached; /* The caller may have captured a call in a graph. */
  driver->prepare = halbuild_cuda_prepare;
  driver->allocate = halbuild_cuda_allocate;
  driver->release = halbuild_cuda_release;
  driver->copy = halbuild_cuda_copy;
  driver->run = halbuild_cuda_run;
  driver->close = halbuild_cuda_close;
  if (!(cuda->kernels = HALBUILD_NEW(halbuild_cuda_kernel, program->kernel_count)) ||
      !(cuda->values = HALBUILD_NEW(uint64_t, 2 * program->max_bindings)) ||
      !(cuda->arguments =
            HALBUILD_NEW(void *, 2 * (program->max_bindings + program->max_push_words))))
    return halbuild_no_memory(self);
  if (cuda->is_attached) {
    HALBUILD_TRY(HALBUILD_CU(cuStreamGetCtx, (cuda->stream, &context)));
    cuda->context = context;
    HALBUILD_TRY(halbuild_cuda_enter(self));
    HALBUILD_TRY(halbuild_cuda_leave(HALBUILD_CU(cuCtxGetDevice, (&cuda->device))));
  } else {
    HALBUILD_TRY(HALBUILD_CU(cuInit, (0)));
    HALBUILD_TRY(HALBUILD_CU(cuDeviceGet, (&cuda->device, cuda->wanted)));
    HALBUILD_TRY(HALBUILD_CU(cuDevicePrimaryCtxRetain, (&context, cuda->device)));
    cuda->context = context;
    HALBUILD_TRY(halbuild_cuda_enter(self));
    HALBUILD_TRY(halbuild_cuda_leave(HALBUILD_CU(cuStreamCreate, (&stream, CU_STREAM_DEFAULT))));
    cuda->stream = cuda->own_stream = stream;
  }
  return halbuild_cuda_describe(self);
}

/* Later calls go to this stream, of the same context. Calls share the arena, so the caller must
 * order the new stream after what the module has put on the old one. */
static inline halbuild_result halbuild_cuda_use(halbuild_module *self, CUstream stream) {
  HALBUILD_TRY(halbuild_usable(self));
  if (self->driver.space != HALBUILD_CUDA_SPACE)
    return halbuild_fail(self, HALBUILD_ERROR_ARGUMENT, "the module is not on CUDA");
  ((halbuild_cuda_driver *)self->driver.state)->stream = stream;
  self->driver.is_busy = 1;
  return HALBUILD_SUCCESS;
}
