/* Threads of the caller's. `run` calls `task(argument, i)` once for each `i` below `parts`, in any
 * order and on any threads, and returns when all have. `parts` is at most `count`. */
typedef struct halbuild_threads {
  void (*run)(void *context, void (*task)(void *, uint32_t), void *argument, uint32_t parts);
  void *context;
  uint32_t count;
} halbuild_threads;

/* The program's own memory. It must start at a multiple of 16 bytes. */
static inline halbuild_span halbuild_host_span(const void *data, size_t bytes) {
  const halbuild_span span = {(uintptr_t)data, 0, bytes, HALBUILD_HOST_SPACE};
  return span;
}

static inline void *halbuild_host_pointer(halbuild_span span) {
  return (void *)(uintptr_t)(span.handle + span.offset);
}

typedef struct halbuild_cpu_driver {
  const halbuild_cpu_kernel *(*find)(const char *);
  halbuild_threads threads;
  void (*end_threads)(void *context); /* It is NULL if they are the caller's. */
  const halbuild_cpu_kernel **kernels;
  const void **pointers; /* These two have an item for each of the module's `bindings`. */
  uint64_t *sizes;
} halbuild_cpu_driver;

typedef struct halbuild_cpu_wave {
  const halbuild_module *self;
  const halbuild_step *first, *end;
  uint32_t parts;
} halbuild_cpu_wave;

#define HALBUILD_CPU_FILL_BYTES 65536u /* Less is not worth a thread. */

static inline void halbuild_cpu_fill(const halbuild_step *step, uint32_t part, uint32_t parts) {
  const halbuild_span span = step->bindings->span;
  const uint64_t share =
      (span.bytes / parts / HALBUILD_CPU_FILL_BYTES + 1) * HALBUILD_CPU_FILL_BYTES;
  const uint64_t start = share * part,
                 end = start + share < span.bytes ? start + share : span.bytes;
  char *data = (char *)halbuild_host_pointer(span);
  uint64_t at;
  if (!step->word && start < end) memset(data + start, 0, (size_t)(end - start));
  for (at = start; step->word && at < end; at += 4) memcpy(data + at, &step->word, 4);
}

static inline void halbuild_cpu_run_part(void *argument, uint32_t part) {
  const halbuild_cpu_wave *wave = (const halbuild_cpu_wave *)argument;
  const halbuild_cpu_driver *cpu = (const halbuild_cpu_driver *)wave->self->driver.state;
  const halbuild_step *step;
  for (step = wave->first; step < wave->end; ++step) {
    /* Each step starts at another part, so that a wave of small dispatches is spread too. */
    const uint32_t own = (uint32_t)((part + (size_t)(step - wave->first)) % wave->parts);
    const uint32_t *count = step->workgroups;
    const ptrdiff_t at = step->bindings - wave->self->bindings;
    if (step->kind == HALBUILD_STEP_FILL) halbuild_cpu_fill(step, own, wave->parts);
    else /* The call has checked all that this could refuse. */
      halbuild_cpu_run(
          cpu->kernels[step->kernel],
          halbuild_part(halbuild_workgroups(count[0], count[1], count[2]), own, wave->parts),
          cpu->pointers + at, cpu->sizes + at, step->push);
  }
}

static inline halbuild_result halbuild_cpu_run_steps(halbuild_module *self,
                                                     const halbuild_function_info *function,
                                                     size_t step_count) {
  const halbuild_cpu_driver *cpu = (const halbuild_cpu_driver *)self->driver.state;
  const halbuild_step *step = self->steps, *end = step + step_count;
  (void)function;
  while (step < end) {
    halbuild_cpu_wave wave = {self, step, NULL, 1};
    uint64_t work = 0;
    for (; step < end && step->kind != HALBUILD_STEP_BARRIER; ++step) {
      const ptrdiff_t at = step->bindings - self->bindings;
      uint32_t i;
      if (step->kind == HALBUILD_STEP_FILL) {
        work += step->bindings->span.bytes / HALBUILD_CPU_FILL_BYTES;
        continue;
      }
      work += (uint64_t)step->workgroups[0] * step->workgroups[1] * step->workgroups[2];
      for (i = 0; i < self->kernels[step->kernel].map->slot_count; ++i) {
        cpu->pointers[at + i] = halbuild_host_pointer(step->bindings[i].span);
        cpu->sizes[at + i] = step->bindings[i].span.bytes;
      }
    }
    wave.end = step++;
    if (work > 1 && cpu->threads.count > 1) {
      wave.parts = work < cpu->threads.count ? (uint32_t)work : cpu->threads.count;
      cpu->threads.run(cpu->threads.context, halbuild_cpu_run_part, &wave, wave.parts);
    } else {
      halbuild_cpu_run_part(&wave, 0);
    }
  }
  return HALBUILD_SUCCESS;
}

static inline halbuild_result halbuild_cpu_prepare(halbuild_module *self, uint32_t ordinal) {
  const halbuild_cpu_driver *cpu = (const halbuild_cpu_driver *)self->driver.state;
  const char *name = self->program->kernels[ordinal].name;
  const halbuild_cpu_kernel *kernel = cpu->kernels[ordinal] = cpu->find(name);
  if (!kernel)
    return halbuild_fail(self, HALBUILD_ERROR_UNSUPPORTED,
                         "no `static` target that has '%s' runs on this CPU", name);
  memcpy(self->kernels[ordinal].workgroup_size, kernel->workgroup_size,
         sizeof kernel->workgroup_size);
  return halbuild_choose_map(self, ordinal, kernel->target->name);
}

/* C99 has no aligned allocation, so the span's offset skips to the start of a cache line. */
static inline halbuild_result halbuild_cpu_allocate(halbuild_module *self, halbuild_block *block) {
  block->span.handle = (uintptr_t)malloc((size_t)block->span.bytes + 63);
  block->span.offset = (0 - block->span.handle) % 64;
  return block->span.handle ? HALBUILD_SUCCESS : halbuild_no_memory(self);
}

static inline void halbuild_cpu_release(halbuild_module *self, halbuild_block *block) {
  (void)self;
  free((void *)(uintptr_t)block->span.handle);
}

static inline halbuild_result halbuild_cpu_copy(halbuild_module *self, halbuild_span span,
                                                const void *from, void *to) {
  void *own = halbuild_host_pointer(span);
  (void)self;
  memmove(from ? own : to, from ? from : own, (size_t)span.bytes);
  return HALBUILD_SUCCESS;
}

static inline void halbuild_cpu_close(halbuild_module *self) {
  const halbuild_cpu_driver *cpu = (const halbuild_cpu_driver *)self->driver.state;
  if (cpu->end_threads) cpu->end_threads(cpu->threads.context);
  free((void *)cpu->kernels);
  free((void *)cpu->pointers);
  free(cpu->sizes);
}

static inline halbuild_result halbuild_cpu_start(halbuild_module *self, const void *options) {
  halbuild_driver *driver = &self->driver;
  halbuild_cpu_driver *cpu = (halbuild_cpu_driver *)driver->state;
  *cpu = *(const halbuild_cpu_driver *)options;
  driver->space = HALBUILD_HOST_SPACE;
  driver->alignment[0] = driver->alignment[1] = 16;
  driver->max_bytes[0] = driver->max_bytes[1] = SIZE_MAX;
  driver->max_workgroups[0] = driver->max_workgroups[1] = driver->max_workgroups[2] = UINT32_MAX;
  driver->prepare = halbuild_cpu_prepare;
  driver->allocate = halbuild_cpu_allocate;
  driver->release = halbuild_cpu_release;
  driver->copy = halbuild_cpu_copy;
  driver->run = halbuild_cpu_run_steps;
  driver->close = halbuild_cpu_close;
  if (self->program->tuned_count) halbuild_cpu_name(driver->device_name);
  if (!(cpu->kernels = HALBUILD_NEW(const halbuild_cpu_kernel *, self->program->kernel_count)) ||
      !(cpu->pointers = HALBUILD_NEW(const void *, self->program->max_bindings)) ||
      !(cpu->sizes = HALBUILD_NEW(uint64_t, self->program->max_bindings)))
    return halbuild_no_memory(self);
  return HALBUILD_SUCCESS;
}

#ifndef HALBUILD_NO_THREAD_POOL
#define HALBUILD_CPU_PARTS_PER_THREAD 4u /* A thread that is held up then holds up little work. */

static inline void halbuild_cpu_end_pool(void *pool) {
  halbuild_thread_pool_destroy((halbuild_thread_pool *)pool);
}

static inline halbuild_result halbuild_cpu_start_pool(halbuild_module *self, uint32_t threads) {
  halbuild_cpu_driver *cpu = (halbuild_cpu_driver *)self->driver.state;
  halbuild_thread_pool *pool;
  if (threads > HALBUILD_MAX_THREADS)
    return halbuild_fail(self, HALBUILD_ERROR_ARGUMENT, "a pool has at most %u threads",
                         HALBUILD_MAX_THREADS);
  if (!(pool = halbuild_thread_pool_create(threads)))
    return halbuild_fail(self, HALBUILD_ERROR_MEMORY, "the system has no memory or thread left");
  threads = halbuild_thread_pool_size(pool);
  cpu->threads.run = halbuild_thread_pool_run;
  cpu->threads.context = pool;
  cpu->threads.count = threads > 1 ? threads * HALBUILD_CPU_PARTS_PER_THREAD : 1;
  cpu->end_threads = halbuild_cpu_end_pool;
  return HALBUILD_SUCCESS;
}
#endif
