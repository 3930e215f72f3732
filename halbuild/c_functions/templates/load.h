/* Giving a module its parameters from a file. ------------------------------------------------- */

/* The CPU's memory is read into directly, and a GPU's is filled a chunk at a time. */
static inline halbuild_result halbuild_load_parameter(halbuild_reader *reader, uint32_t ordinal) {
  halbuild_module *self = reader->self;
  halbuild_span own;
  uint64_t done = 0;
  HALBUILD_TRY(halbuild_reserve_parameter(self, ordinal));
  own = self->parameters[ordinal].own;
  rewind(reader->file);
  halbuild_skip_bytes(reader, reader->data_start + reader->offsets[ordinal] - 1);
  if (own.space == HALBUILD_HOST_SPACE)
    halbuild_take_bytes(reader, (void *)(uintptr_t)(own.handle + own.offset),
                        (size_t)(done = own.bytes));
  else if (!reader->chunk && !(reader->chunk = (char *)malloc(HALBUILD_CHUNK_BYTES)))
    return halbuild_no_memory(self);
  for (; done < own.bytes && !reader->is_damaged; done += HALBUILD_CHUNK_BYTES) {
    const uint64_t left = own.bytes - done;
    const size_t bytes = left < HALBUILD_CHUNK_BYTES ? (size_t)left : HALBUILD_CHUNK_BYTES;
    halbuild_take_bytes(reader, reader->chunk, bytes);
    HALBUILD_TRY(halbuild_write(self, halbuild_subspan(own, done, bytes), reader->chunk, bytes));
  }
  if (!reader->is_damaged) self->parameters[ordinal].given = own;
  return HALBUILD_SUCCESS;
}

static inline halbuild_result halbuild_load_file(halbuild_reader *reader) {
  halbuild_module *self = reader->self;
  const uint32_t count = self->program->parameter_count;
  uint32_t i, found = 0;
  if (!(reader->offsets = HALBUILD_NEW(uint64_t, count))) return halbuild_no_memory(self);
  if (halbuild_take_word(reader, 4) == 0x46554747) { /* "GGUF" */
    HALBUILD_TRY(halbuild_scan_gguf(reader));
  } else {
    rewind(reader->file);
    reader->position = 0;
    HALBUILD_TRY(halbuild_scan_safetensors(reader));
  }
  for (i = 0; i < count && !reader->is_damaged; ++i) {
    found += reader->offsets[i] != 0;
    if (reader->offsets[i]) HALBUILD_TRY(halbuild_load_parameter(reader, i));
  }
  if (reader->is_damaged)
    return halbuild_fail(self, HALBUILD_ERROR_PARAMETER,
                         "%s is cut short or damaged, or is neither safetensors nor GGUF",
                         reader->path);
  if (count && !found)
    return halbuild_fail(self, HALBUILD_ERROR_PARAMETER,
                         "%s has none of the parameters, such as '%s'", reader->path,
                         self->program->parameters->key);
  return HALBUILD_SUCCESS;
}

/* Copies to the device each parameter that the file has, once all have their types and shapes.
 * Call it for each file of a model that has several. */
static inline halbuild_result halbuild_load_parameters(halbuild_module *self, const char *path) {
  halbuild_reader reader = {self, path, NULL, 0, 0, 0, NULL, NULL, NULL, NULL};
  halbuild_result result;
  HALBUILD_TRY(halbuild_usable(self));
  if (!(reader.file = fopen(path, "rb")))
    return halbuild_fail(self, HALBUILD_ERROR_PARAMETER, "cannot read %s: %s", path,
                         strerror(errno));
  result = halbuild_load_file(&reader);
  fclose(reader.file);
  free(reader.text);
  free(reader.offsets);
  free(reader.chunk);
  return result;
}
