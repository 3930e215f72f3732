/* For a function whose third argument is a format, and that only a failure calls. */
#if defined(__MINGW_PRINTF_FORMAT)
#define HALBUILD_REPORTS __attribute__((cold, format(__MINGW_PRINTF_FORMAT, 3, 4)))
#elif defined(__GNUC__)
#define HALBUILD_REPORTS __attribute__((cold, format(__printf__, 3, 4)))
#else
#define HALBUILD_REPORTS
#endif

HALBUILD_REPORTS
static inline halbuild_result halbuild_fail(halbuild_module *self, halbuild_result result,
                                            const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(self->message, sizeof self->message, format, values);
  va_end(values);
  return result;
}

static inline halbuild_result halbuild_no_memory(halbuild_module *self) {
  return halbuild_fail(self, HALBUILD_ERROR_MEMORY, "the host is out of memory");
}

/* Zeroed items. There is one to spare, so that NULL always means a failure. */
#define HALBUILD_NEW(type, count) ((type *)calloc((size_t)(count) + 1, sizeof(type)))

#define HALBUILD_TRY(call)                         \
  do {                                             \
    const halbuild_result halbuild_tried = (call); \
    if (halbuild_tried) return halbuild_tried;     \
  } while (0)

/* A module that did not open keeps its result and its message. */
static inline halbuild_result halbuild_usable(const halbuild_module *self) {
  return self ? self->opened : HALBUILD_ERROR_MEMORY;
}

static inline void halbuild_free_block(halbuild_module *self, halbuild_block **link) {
  halbuild_block *block = *link;
  *link = block->next;
  self->driver.release(self, block);
  free(block);
}

/* Frees the earlier arenas. No unfinished work may use them. */
static inline void halbuild_free_retired(halbuild_module *self) {
  halbuild_block **link = &self->blocks;
  while (*link)
    if ((*link)->is_retired) halbuild_free_block(self, link);
    else link = &(*link)->next;
}

static inline halbuild_block **halbuild_find_block(halbuild_module *self, halbuild_span span) {
  halbuild_block **link = &self->blocks;
  while (*link && (*link)->span.handle != span.handle) link = &(*link)->next;
  return link;
}

static inline halbuild_result halbuild_copy(halbuild_module *self, halbuild_span span,
                                            const void *from, void *to, size_t bytes) {
  HALBUILD_TRY(halbuild_usable(self));
  if (!bytes) return HALBUILD_SUCCESS;
  if (span.space != self->driver.space || !span.handle)
    return halbuild_fail(self, HALBUILD_ERROR_ARGUMENT, "the span is not this device's memory");
  if (!from && !to) return halbuild_fail(self, HALBUILD_ERROR_ARGUMENT, "the data is NULL");
  if (bytes > span.bytes)
    return halbuild_fail(self, HALBUILD_ERROR_ARGUMENT, "a span of %llu bytes cannot hold %llu",
                         (unsigned long long)span.bytes, (unsigned long long)bytes);
  span.bytes = bytes;
  return self->driver.copy(self, span, from, to);
}

/* What programs call. -------------------------------------------------------------------------- */

/* Why the last call failed. An `open` that had no memory for a module gives NULL, which will do. */
static inline const char *halbuild_message(const halbuild_module *self) {
  return self ? self->message : "the host is out of memory";
}

/* Memory on the module's device, which lasts until halbuild_free or halbuild_close. */
static inline halbuild_result halbuild_allocate(halbuild_module *self, uint64_t bytes,
                                                halbuild_span *span) {
  halbuild_block *block;
  halbuild_result result;
  memset(span, 0, sizeof *span);
  HALBUILD_TRY(halbuild_usable(self));
  if (bytes > SIZE_MAX / 2)
    return halbuild_fail(self, HALBUILD_ERROR_MEMORY, "%llu bytes are more than any device has",
                         (unsigned long long)bytes);
  if (!(block = HALBUILD_NEW(halbuild_block, 0))) return halbuild_no_memory(self);
  block->span.space = self->driver.space;
  block->span.bytes = bytes ? bytes : 1;
  block->next = self->blocks;
  self->blocks = block;
  if ((result = self->driver.allocate(self, block)) != HALBUILD_SUCCESS)
    halbuild_free_block(self, &self->blocks);
  else *span = halbuild_subspan(block->span, 0, bytes);
  return result;
}

/* Frees what halbuild_allocate gave. Any other span is left alone. A parameter that was bound to
 * that memory is missing again. */
static inline void halbuild_free(halbuild_module *self, halbuild_span span) {
  halbuild_block **link = self ? halbuild_find_block(self, span) : NULL;
  uint32_t i;
  if (!link || !*link) return;
  for (i = 0; i < self->program->parameter_count; ++i)
    if (self->parameters[i].given.handle == span.handle)
      self->parameters[i].given.space = HALBUILD_NO_SPACE;
  halbuild_free_block(self, link);
}

/* These two copy to and from the start of a span. They wait for earlier calls, and for the copy. */
static inline halbuild_result halbuild_write(halbuild_module *self, halbuild_span span,
                                             const void *data, size_t bytes) {
  return halbuild_copy(self, span, data, NULL, bytes);
}

static inline halbuild_result halbuild_read(halbuild_module *self, halbuild_span span, void *data,
                                            size_t bytes) {
  return halbuild_copy(self, span, NULL, data, bytes);
}

/* halbuild_allocate, and then halbuild_write. */
static inline halbuild_result halbuild_upload(halbuild_module *self, const void *data, size_t bytes,
                                              halbuild_span *span) {
  halbuild_result result;
  HALBUILD_TRY(halbuild_allocate(self, bytes, span));
  if ((result = halbuild_write(self, *span, data, bytes)) != HALBUILD_SUCCESS) {
    halbuild_free(self, *span);
    memset(span, 0, sizeof *span);
  }
  return result;
}

/* Frees all that the module made. It follows every `open`, even one that failed. */
static inline void halbuild_close(halbuild_module *self) {
  if (!self) return;
  while (self->blocks) halbuild_free_block(self, &self->blocks);
  if (self->driver.state) self->driver.close(self);
  free(self->driver.state);
  free(self->kernels);
  free(self->dispatched);
  free(self->pools);
  free(self->parameters);
  free(self->steps);
  free(self->bindings);
  free(self->push);
  free(self);
}

/* What drivers call. --------------------------------------------------------------------------- */

static inline halbuild_result halbuild_choose_map(halbuild_module *self, uint32_t kernel,
                                                  const char *target) {
  const halbuild_slot_map *map = self->program->kernels[kernel].maps;
  while (map->target && strcmp(map->target, target)) ++map;
  self->kernels[kernel].map = map;
  if (map->target) return HALBUILD_SUCCESS;
  return halbuild_fail(self, HALBUILD_ERROR_UNSUPPORTED,
                       "the target '%s' is from another build than the functions", target);
}

static inline halbuild_result halbuild_fill_module(halbuild_module *self, size_t state_bytes,
                                                   halbuild_result (*start)(halbuild_module *,
                                                                            const void *),
                                                   const void *options) {
  const halbuild_program *program = self->program;
  uint32_t i;
  if (!(self->kernels = HALBUILD_NEW(halbuild_kernel, program->kernel_count)) ||
      !(self->dispatched = HALBUILD_NEW(uint32_t, program->max_steps)) ||
      !(self->pools = HALBUILD_NEW(halbuild_span, program->pool_count)) ||
      !(self->parameters = HALBUILD_NEW(halbuild_parameter, program->parameter_count)) ||
      !(self->steps = HALBUILD_NEW(halbuild_step, program->max_steps)) ||
      !(self->bindings = HALBUILD_NEW(halbuild_bound, program->max_bindings)) ||
      !(self->push = HALBUILD_NEW(uint64_t, program->max_push_words)) ||
      !(self->driver.state = calloc(1, state_bytes)))
    return halbuild_no_memory(self);
  HALBUILD_TRY(start(self, options));
  for (i = 0; i < program->pool_count; ++i) {
    const halbuild_pool_info *pool = &program->pools[i];
    const halbuild_span in_place = {(uintptr_t)pool->data, 0, pool->bytes, HALBUILD_HOST_SPACE};
    if (self->driver.space == HALBUILD_HOST_SPACE && in_place.handle % 16 == 0)
      self->pools[i] = in_place;
    else HALBUILD_TRY(halbuild_upload(self, pool->data, (size_t)pool->bytes, &self->pools[i]));
  }
  return halbuild_allocate(self, 0, &self->empty);
}

/* `start` fills in the driver, and sets `close` before anything can fail. */
static inline halbuild_result halbuild_open(
    halbuild_module **out, const halbuild_program *program, size_t state_bytes,
    halbuild_result (*start)(halbuild_module *, const void *), const void *options) {
  halbuild_module *self = *out = HALBUILD_NEW(halbuild_module, 0);
  if (!self) return HALBUILD_ERROR_MEMORY;
  self->program = program;
  return self->opened = halbuild_fill_module(self, state_bytes, start, options);
}
