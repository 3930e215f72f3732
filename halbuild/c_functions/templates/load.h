/* Giving a module its parameters from a file. ------------------------------------------------- */

static inline void halbuild_rewind(halbuild_reader *reader) {
  rewind(reader->file);
  reader->position = 0;
}

/* Checks that the file has some of the parameters, and all the bytes of each. */
static inline halbuild_result halbuild_check_extent(halbuild_reader *reader) {
  const halbuild_program *program = reader->self->program;
  const char *last = NULL;
  uint64_t end = 0;
  uint32_t i;
  for (i = 0; i < program->parameter_count; ++i) {
    const uint64_t own_end = reader->offsets[i] - 1 + program->parameters[i].bytes;
    if (reader->offsets[i] && own_end > end) end = own_end, last = program->parameters[i].key;
  }
  if (!program->parameter_count) return HALBUILD_SUCCESS;
  if (!last)
    return halbuild_fail(reader->self, HALBUILD_ERROR_PARAMETER,
                         "%s has none of the parameters, such as '%s'", reader->path,
                         program->parameters->key);
  halbuild_rewind(reader);
  if (halbuild_pass(reader, reader->data_start + end)) return HALBUILD_SUCCESS;
  return halbuild_fail(reader->self, HALBUILD_ERROR_PARAMETER, "%s ends before '%s' does",
                       reader->path, last);
}

/* The CPU's memory is read into directly, and a GPU's is filled a chunk at a time. */
static inline halbuild_result halbuild_load_parameter(halbuild_reader *reader, uint32_t ordinal) {
  halbuild_module *self = reader->self;
  halbuild_span own;
  uint64_t done = 0;
  HALBUILD_TRY(halbuild_reserve_parameter(self, ordinal));
  own = self->parameters[ordinal].own;
  halbuild_rewind(reader);
  halbuild_skip_bytes(reader, reader->data_start + reader->offsets[ordinal] - 1);
  if (own.space == HALBUILD_HOST_SPACE)
    halbuild_take_bytes(reader, (void *)(uintptr_t)(own.handle + own.offset),
                        (size_t)(done = own.bytes));
  else if (!reader->chunk && !(reader->chunk = (char *)malloc(HALBUILD_CHUNK_BYTES)))
    return halbuild_no_memory(self);
  for (; done < own.bytes; done += HALBUILD_CHUNK_BYTES) {
    const uint64_t left = own.bytes - done;
    const size_t bytes = left < HALBUILD_CHUNK_BYTES ? (size_t)left : HALBUILD_CHUNK_BYTES;
    halbuild_take_bytes(reader, reader->chunk, bytes);
    HALBUILD_TRY(reader->result);
    HALBUILD_TRY(halbuild_write(self, halbuild_subspan(own, done, bytes), reader->chunk, bytes));
  }
  if (!reader->result) self->parameters[ordinal].given = own;
  return reader->result;
}

static inline halbuild_result halbuild_load_file(halbuild_reader *reader) {
  const uint32_t count = reader->self->program->parameter_count;
  uint32_t i;
  if (!(reader->offsets = HALBUILD_NEW(uint64_t, count))) return halbuild_no_memory(reader->self);
  reader->is_gguf = halbuild_take_word(reader, 4) == 0x46554747; /* "GGUF" */
  if (reader->is_gguf) {
    halbuild_scan_gguf(reader);
  } else {
    halbuild_rewind(reader);
    halbuild_scan_safetensors(reader);
  }
  HALBUILD_TRY(reader->result);
  HALBUILD_TRY(halbuild_check_extent(reader));
  for (i = 0; i < count; ++i)
    if (reader->offsets[i]) HALBUILD_TRY(halbuild_load_parameter(reader, i));
  return HALBUILD_SUCCESS;
}

/* Copies to the device each parameter that the file has. A file that is wrong or cut short changes
 * none. Call it for each file of a model that has several. */
static inline halbuild_result halbuild_load_parameters(halbuild_module *self, const char *path) {
  halbuild_reader reader;
  halbuild_result result;
  HALBUILD_TRY(halbuild_usable(self));
  memset(&reader, 0, sizeof reader);
  reader.self = self;
  reader.path = path;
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
