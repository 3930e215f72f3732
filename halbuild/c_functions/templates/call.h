/* One call of a function. It lists and checks all its steps, and only then does the driver get
 * them. After the first error, the rest of the function changes nothing. */

#define ALIGNMENT 256u
#define MOST_BYTES ((uint64_t)1 << 59)
#define MOST_SHOWN 16

typedef struct call {
  halbuild_module *self;
  const halbuild_function_info *function;
  halbuild_result result;
  uint64_t arena_bytes;
  size_t step_count;
  uint32_t dispatch;
  halbuild_bound *next_binding;
  uint64_t *next_push;
  /* The dispatch whose bindings and push constants come next. */
  const halbuild_slot_map *map;
  const char *kernel_name;
  halbuild_bound *bindings;
  unsigned char *push;
  uint32_t bound, pushed;
  /* The call's numbers, for messages. */
  const char *names[MOST_SHOWN];
  number values[MOST_SHOWN];
  int shown;
} call;

/* Keeps the first error, as in "in blur, `n - 1` is -1, and cannot be negative (n = 0)". */
HALBUILD_REPORTS
static inline void refuse(call *c, halbuild_result result, const char *format, ...) {
  char problem[sizeof c->self->message], value[32], *message;
  va_list values;
  int i;
  if (c->result) return;
  va_start(values, format);
  vsnprintf(problem, sizeof problem, format, values);
  va_end(values);
  c->result = halbuild_fail(c->self, result, "in %s, %s", c->function->name, problem);
  message = c->self->message;
  for (i = 0; result == HALBUILD_ERROR_ARGUMENT && i < c->shown; ++i) {
    const size_t used = strlen(message);
    spell(c->values[i], value);
    if (snprintf(message + used, sizeof problem - used, "%s%s = %s%s", i ? ", " : " (", c->names[i],
                 value, i + 1 < c->shown ? "" : ")") < 0)
      break;
  }
}

static inline void adopt_error(call *c, halbuild_result result) {
  if (result) refuse(c, result, "%s", c->self->message);
}

/* Returns whether the module can run the function. */
static inline int begin(call *c, halbuild_module *self, const halbuild_function_info *function) {
  memset(c, 0, offsetof(call, names));
  c->shown = 0;
  c->self = self;
  c->function = function;
  if ((c->result = halbuild_usable(self)) != HALBUILD_SUCCESS) return 0;
  if (self->program != function->program) {
    refuse(c, HALBUILD_ERROR_ARGUMENT, "the module that was passed is another spec's");
    return 0;
  }
  c->next_binding = self->bindings;
  c->next_push = self->push;
  return 1;
}

/* Numbers. ------------------------------------------------------------------------------------- */

static inline int has_value(call *c, const char *text, number value) {
  static const char *const problems[] = {"exceeds 64 bits", "divides by zero", "has no value"};
  if (is_fault(value))
    refuse(c, HALBUILD_ERROR_ARGUMENT, "`%s` %s", text, problems[value.kind - TOO_LARGE]);
  return !is_fault(value);
}

OUT_OF_LINE uint64_t count(call *c, const char *text, number value) {
  if (value.kind == POSITIVE) return value.as.magnitude;
  if (has_value(c, text, value))
    refuse(c, HALBUILD_ERROR_ARGUMENT, "`%s` is -%llu, and cannot be negative", text,
           (unsigned long long)value.as.magnitude);
  return 0;
}

static inline number named(call *c, const char *name, number value) {
  if (c->shown < MOST_SHOWN) c->names[c->shown] = name, c->values[c->shown++] = value;
  return value;
}

static inline number dimension(call *c, const char *name, int64_t value) {
  return natural(count(c, name, named(c, name, whole(value))));
}

static inline number scalar(call *c, const char *name, const char *dtype, uint32_t bytes,
                            number value) {
  uint64_t bits;
  if (!encode(named(c, name, value), dtype, bytes, &bits))
    refuse(c, HALBUILD_ERROR_ARGUMENT, "'%s' does not fit its type, %s", name, dtype);
  return value;
}

OUT_OF_LINE void require(call *c, const char *text, number holds, const char *reason) {
  if (has_value(c, text, holds) && is_zero(holds))
    refuse(c, HALBUILD_ERROR_ARGUMENT, "`%s`%s is required, and is false", text, reason);
}

/* Tensors. ------------------------------------------------------------------------------------- */

OUT_OF_LINE uint64_t size_of(call *c, const char *type, number bytes) {
  if (bytes.kind == POSITIVE && bytes.as.magnitude < MOST_BYTES) return bytes.as.magnitude;
  refuse(c, HALBUILD_ERROR_ARGUMENT, "%s is too large for any device", type);
  return 0;
}

/* Vulkan's rules for alignment are about offsets, and other devices' are about addresses. */
static inline uint64_t start_of(halbuild_span span) {
  return span.offset + (span.space == HALBUILD_VULKAN_SPACE ? 0 : span.handle);
}

static inline void check_alignment(call *c, const char *name, halbuild_span span, uint64_t unit) {
  if (span.bytes && start_of(span) & (unit - 1))
    refuse(c, HALBUILD_ERROR_ARGUMENT, "'%s' must start at a multiple of %llu bytes", name,
           (unsigned long long)unit);
}

/* As much of the caller's span as the tensor takes. */
OUT_OF_LINE halbuild_span argument(call *c, const char *name, halbuild_span span, uint64_t bytes) {
  if (span.bytes < bytes)
    refuse(c, HALBUILD_ERROR_ARGUMENT, "'%s' needs %llu bytes, and its span has %llu", name,
           (unsigned long long)bytes, (unsigned long long)span.bytes);
  else if (bytes && (span.space != c->self->driver.space || !span.handle))
    refuse(c, HALBUILD_ERROR_ARGUMENT, "'%s' is not in this device's memory", name);
  span.bytes = bytes;
  check_alignment(c, name, span, c->self->driver.alignment[0]);
  return span;
}

static inline int overlap(halbuild_span a, halbuild_span b) {
  if (!a.bytes || !b.bytes || (a.space == HALBUILD_VULKAN_SPACE && a.handle != b.handle)) return 0;
  return start_of(a) < start_of(b) + b.bytes && start_of(b) < start_of(a) + a.bytes;
}

typedef struct passed {
  const char *name;
  const halbuild_span *span;
  int is_written; /* The inputs, which are not, come first. */
} passed;

/* The barriers assume that what a function writes is no part of another argument. */
OUT_OF_LINE void apart(call *c, const passed *arguments, size_t length) {
  const passed *a, *b;
  for (a = arguments; a < arguments + length; ++a)
    for (b = arguments; a->is_written && b < a; ++b)
      if (overlap(*a->span, *b->span))
        refuse(c, HALBUILD_ERROR_ARGUMENT, "'%s' shares memory with '%s'", a->name, b->name);
}

OUT_OF_LINE halbuild_span constant(call *c, uint32_t pool, uint64_t offset, uint64_t bytes) {
  return halbuild_subspan(c->self->pools[pool], offset, bytes);
}

OUT_OF_LINE halbuild_span parameter(call *c, uint32_t ordinal) {
  if (!c->self->parameters[ordinal].given.space)
    refuse(c, HALBUILD_ERROR_PARAMETER, "the parameter '%s' has not been given",
           c->self->program->parameters[ordinal].name);
  return c->self->parameters[ordinal].given;
}

/* The first offset that lies above a transient, and is at least `floor`. */
static inline uint64_t above(halbuild_span below, uint64_t floor) {
  const uint64_t end = (below.offset + below.bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return end > floor ? end : floor;
}

OUT_OF_LINE halbuild_span transient(call *c, uint64_t bytes, uint64_t offset) {
  const halbuild_span span = {0, offset, bytes, HALBUILD_ARENA_SPACE};
  c->arena_bytes = size_of(c, "the arena", natural(above(span, c->arena_bytes)));
  return span;
}

/* Steps. --------------------------------------------------------------------------------------- */

static inline halbuild_step *add_step(call *c, halbuild_step_kind kind) {
  halbuild_step *step = &c->self->steps[c->step_count++];
  step->kind = kind;
  return step;
}

OUT_OF_LINE void barrier(call *c) {
  if (c->step_count && c->self->steps[c->step_count - 1].kind != HALBUILD_STEP_BARRIER)
    add_step(c, HALBUILD_STEP_BARRIER);
}

static inline void fill(call *c, halbuild_span span, uint32_t word) {
  halbuild_bound *binding = c->next_binding++;
  binding->span = span;
  if (span.bytes) {
    halbuild_step *step = add_step(c, HALBUILD_STEP_FILL);
    step->bindings = binding;
    step->word = word;
  }
}

OUT_OF_LINE void zero(call *c, const char *name, halbuild_span span) {
  check_alignment(c, name, span, c->self->driver.alignment[0]);
  fill(c, span, 0);
}

/* A scalar that is bound as a buffer lies at the top of the arena. */
OUT_OF_LINE halbuild_span stored(call *c, number value, const char *dtype, uint32_t bytes) {
  const halbuild_span span = transient(c, 8, c->arena_bytes);
  uint64_t bits = 0;
  encode(value, dtype, bytes, &bits);
  fill(c, halbuild_subspan(span, 0, 4), (uint32_t)bits);
  fill(c, halbuild_subspan(span, 4, bytes > 4 ? 4 : 0), (uint32_t)(bits >> 32));
  return halbuild_subspan(span, 0, bytes);
}

typedef enum grid_unit { WORKGROUPS, INVOCATIONS } grid_unit;

static inline uint64_t cover(uint64_t length, uint32_t tile) {
  return length / tile + (length % tile != 0);
}

static inline halbuild_result prepare_kernel(halbuild_module *self, uint32_t ordinal) {
  halbuild_kernel *kernel = &self->kernels[ordinal];
  const halbuild_result result =
      kernel->is_prepared ? HALBUILD_SUCCESS : self->driver.prepare(self, ordinal);
  kernel->is_prepared = !result;
  kernel->is_unsupported = result == HALBUILD_ERROR_UNSUPPORTED;
  return result;
}

/* Returns whether there is work, and so whether bindings and push constants are to follow. A
 * dispatch's bindings have the same place in every call, so a driver can tell which changed. */
OUT_OF_LINE int launch(call *c, uint32_t ordinal, grid_unit unit, uint64_t x, uint64_t y,
                       uint64_t z) {
  const halbuild_kernel *kernel = &c->self->kernels[ordinal];
  const uint32_t *most = c->self->driver.max_workgroups, *size = kernel->workgroup_size;
  halbuild_step *step;
  if (!c->result) adopt_error(c, prepare_kernel(c->self, ordinal));
  if (c->result) return 0;
  c->map = kernel->map;
  c->kernel_name = c->self->program->kernels[ordinal].name;
  c->bindings = c->next_binding;
  c->next_binding += c->map->slot_count;
  c->bound = c->pushed = 0;
  c->self->dispatched[c->dispatch++] = ordinal;
  if (unit == INVOCATIONS) x = cover(x, size[0]), y = cover(y, size[1]), z = cover(z, size[2]);
  if (x > most[0] || y > most[1] || z > most[2] || (z && x * y > (uint64_t)INT64_MAX / z))
    refuse(
        c, HALBUILD_ERROR_ARGUMENT,
        "'%s' cannot have (%llu, %llu, %llu) workgroups: the device runs at most (%lu, %lu, %lu)",
        c->kernel_name, (unsigned long long)x, (unsigned long long)y, (unsigned long long)z,
        (unsigned long)most[0], (unsigned long)most[1], (unsigned long)most[2]);
  if (c->result || !x || !y || !z) return 0;
  step = add_step(c, HALBUILD_STEP_LAUNCH);
  step->kernel = ordinal;
  step->dispatch = c->dispatch - 1;
  step->workgroups[0] = (uint32_t)x;
  step->workgroups[1] = (uint32_t)y;
  step->workgroups[2] = (uint32_t)z;
  step->bindings = c->bindings;
  step->push = c->push = (unsigned char *)memset(c->next_push, 0, c->map->push_bytes);
  c->next_push += (c->map->push_bytes + 7) / 8;
  return 1;
}

/* Launches the first pick that is for this device and this size, and that the device can run. */
OUT_OF_LINE int launch_tuned(call *c, const char *name, const halbuild_pick *pick, grid_unit unit,
                             uint64_t x, uint64_t y, uint64_t z) {
  const halbuild_driver *driver = &c->self->driver;
  const number size = z ? multiply(multiply(natural(x), natural(y)), natural(z)) : natural(0);
  for (; pick->space && !c->result; ++pick) {
    const uint32_t *tile = pick->tile;
    halbuild_result result;
    if (pick->space != driver->space || c->self->kernels[pick->kernel].is_unsupported ||
        (pick->up_to && (is_fault(size) || size.as.magnitude > pick->up_to)) ||
        (*pick->device_name && strcmp(pick->device_name, driver->device_name)))
      continue;
    if ((result = prepare_kernel(c->self, pick->kernel)) == HALBUILD_ERROR_UNSUPPORTED) continue;
    adopt_error(c, result);
    if (unit == WORKGROUPS || !tile[0]) return launch(c, pick->kernel, unit, x, y, z);
    return launch(c, pick->kernel, WORKGROUPS, cover(x, tile[0]), cover(y, tile[1]),
                  cover(z, tile[2]));
  }
  refuse(c, HALBUILD_ERROR_UNSUPPORTED, "nothing that '%s' stands for runs on this device", name);
  return 0;
}

typedef enum binding_kind { DIRECT, INDIRECT } binding_kind;

OUT_OF_LINE void attach(call *c, binding_kind kind, const char *name, halbuild_span span) {
  const halbuild_driver *driver = &c->self->driver;
  const uint32_t slot = c->bound++, type = c->map->slots[slot].is_uniform;
  if (span.bytes < c->map->min_bytes[slot])
    refuse(c, HALBUILD_ERROR_ARGUMENT, "'%s' has %llu bytes, and '%s' needs at least %llu", name,
           (unsigned long long)span.bytes, c->kernel_name,
           (unsigned long long)c->map->min_bytes[slot]);
  if (span.bytes > driver->max_bytes[type])
    refuse(c, HALBUILD_ERROR_ARGUMENT, "'%s' has %llu bytes, and the device binds at most %llu",
           name, (unsigned long long)span.bytes, (unsigned long long)driver->max_bytes[type]);
  check_alignment(c, name, span, driver->alignment[type]);
  c->bindings[slot].span = span.bytes ? span : c->self->empty;
  c->bindings[slot].is_indirect = kind == INDIRECT;
}

OUT_OF_LINE void push(call *c, const char *text, number value) {
  const halbuild_number_slot *slot = &c->map->push_slots[c->pushed++];
  uint64_t bits = 0;
  uint32_t i;
  if (has_value(c, text, value) && !encode(value, slot->dtype, slot->bytes, &bits)) {
    char spelt[32];
    spell(value, spelt);
    refuse(c, HALBUILD_ERROR_ARGUMENT,
           "the push constant '%s' of '%s' is of type %s and cannot be %s", slot->name,
           c->kernel_name, slot->dtype, spelt);
  }
  for (i = 0; i < slot->bytes; ++i) c->push[slot->offset + i] = (unsigned char)(bits >> 8 * i);
}

/* An arena that unfinished work may use is kept. Growing by half then bounds what is kept. */
static inline halbuild_result reserve_arena(halbuild_module *self, uint64_t bytes) {
  const uint64_t grown = self->driver.is_busy ? self->arena.bytes + self->arena.bytes / 2 : 0;
  if (bytes <= self->arena.bytes) return HALBUILD_SUCCESS;
  if (self->arena.space) (*halbuild_find_block(self, self->arena))->is_retired = 1;
  if (!self->driver.is_busy) halbuild_free_retired(self);
  ++self->generation;
  return halbuild_allocate(self, bytes > grown ? bytes : grown, &self->arena);
}

OUT_OF_LINE halbuild_result submit(call *c) {
  halbuild_module *self = c->self;
  halbuild_bound *binding;
  if (!c->result) adopt_error(c, reserve_arena(self, c->arena_bytes));
  if (c->result) return c->result;
  for (binding = self->bindings; binding < c->next_binding; ++binding)
    if (binding->span.space == HALBUILD_ARENA_SPACE)
      binding->span = halbuild_subspan(self->arena, binding->span.offset, binding->span.bytes);
  if (c->step_count) adopt_error(c, self->driver.run(self, c->function, c->step_count));
  return c->result;
}
