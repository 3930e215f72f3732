/* Giving a module its parameters from memory. ------------------------------------------------- */

static inline halbuild_result halbuild_find_parameter(halbuild_module *self, const char *name,
                                                      uint64_t bytes, uint32_t *ordinal) {
  HALBUILD_TRY(halbuild_usable(self));
  for (*ordinal = 0; *ordinal < self->program->parameter_count; ++*ordinal) {
    const halbuild_parameter_info *info = &self->program->parameters[*ordinal];
    if (strcmp(info->name, name)) continue;
    if (info->bytes == bytes) return HALBUILD_SUCCESS;
    return halbuild_fail(self, HALBUILD_ERROR_PARAMETER,
                         "the parameter '%s' has %llu bytes, not %llu", name,
                         (unsigned long long)info->bytes, (unsigned long long)bytes);
  }
  return halbuild_fail(self, HALBUILD_ERROR_PARAMETER, "no function has a parameter '%s'", name);
}

/* Makes the parameter missing until the module's own memory for it has been filled. */
static inline halbuild_result halbuild_reserve_parameter(halbuild_module *self, uint32_t ordinal) {
  halbuild_parameter *parameter = &self->parameters[ordinal];
  parameter->given.space = HALBUILD_NO_SPACE;
  ++self->generation;
  if (parameter->own.space) return HALBUILD_SUCCESS;
  return halbuild_allocate(self, self->program->parameters[ordinal].bytes, &parameter->own);
}

/* Copies a parameter to the device. */
static inline halbuild_result halbuild_set_parameter(halbuild_module *self, const char *name,
                                                     const void *data, size_t bytes) {
  uint32_t ordinal = 0;
  HALBUILD_TRY(halbuild_find_parameter(self, name, bytes, &ordinal));
  HALBUILD_TRY(halbuild_reserve_parameter(self, ordinal));
  HALBUILD_TRY(halbuild_write(self, self->parameters[ordinal].own, data, bytes));
  self->parameters[ordinal].given = self->parameters[ordinal].own;
  return HALBUILD_SUCCESS;
}

/* Uses memory that is on the device already, such as a mapped file on the CPU. It is not copied. */
static inline halbuild_result halbuild_bind_parameter(halbuild_module *self, const char *name,
                                                      halbuild_span span) {
  uint32_t ordinal = 0;
  HALBUILD_TRY(halbuild_find_parameter(self, name, span.bytes, &ordinal));
  if (span.space != self->driver.space || !span.handle)
    return halbuild_fail(self, HALBUILD_ERROR_PARAMETER, "'%s' is not in this device's memory",
                         name);
  self->parameters[ordinal].given = span;
  ++self->generation;
  return HALBUILD_SUCCESS;
}
