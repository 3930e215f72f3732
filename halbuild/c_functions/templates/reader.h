/* Reading a file of tensors. ------------------------------------------------------------------ */

#define HALBUILD_MAX_RANK 32
#define HALBUILD_MAX_HEADER_BYTES (100u << 20)
#define HALBUILD_CHUNK_BYTES (4u << 20)

/* What a file says of one tensor. */
typedef struct halbuild_stored {
  const char *key, *type;
  uint64_t shape[HALBUILD_MAX_RANK], offset;
  uint32_t rank;
} halbuild_stored;

typedef struct halbuild_reader {
  halbuild_module *self;
  const char *path;
  FILE *file;
  uint64_t position, data_start;
  int is_damaged;
  char *text, *at;   /* A safetensors header, or a name in a GGUF file. */
  uint64_t *offsets; /* For each parameter, 1 more than its offset in the data, or else 0. */
  char *chunk;
} halbuild_reader;

static inline void halbuild_take_bytes(halbuild_reader *reader, void *into, size_t bytes) {
  reader->is_damaged = reader->is_damaged || fread(into, 1, bytes, reader->file) != bytes;
  reader->position += bytes;
}

static inline uint64_t halbuild_take_word(halbuild_reader *reader, size_t bytes) {
  unsigned char data[8] = {0};
  uint64_t word = 0;
  halbuild_take_bytes(reader, data, bytes);
  while (bytes) word = word << 8 | data[--bytes];
  return reader->is_damaged ? 0 : word;
}

/* A `long` may have only 32 bits, so this goes in steps. */
static inline void halbuild_skip_bytes(halbuild_reader *reader, uint64_t bytes) {
  reader->position += bytes;
  reader->is_damaged = reader->is_damaged || bytes >> 44;
  while (bytes && !reader->is_damaged) {
    const uint64_t step = bytes < 1u << 30 ? bytes : 1u << 30;
    reader->is_damaged = fseek(reader->file, (long)step, SEEK_CUR) != 0;
    bytes -= step;
  }
}

static inline halbuild_result halbuild_take_text(halbuild_reader *reader) {
  uint64_t bytes = halbuild_take_word(reader, 8);
  if (bytes > HALBUILD_MAX_HEADER_BYTES) reader->is_damaged = 1, bytes = 0;
  free(reader->text);
  if (!(reader->at = reader->text = HALBUILD_NEW(char, bytes)))
    return halbuild_no_memory(reader->self);
  halbuild_take_bytes(reader, reader->text, (size_t)bytes);
  return HALBUILD_SUCCESS;
}

static inline void halbuild_spell_type(char text[128], const char *type, const uint64_t *shape,
                                       uint32_t rank) {
  int used = snprintf(text, 128, "%.16s[", type);
  uint32_t i;
  for (i = 0; i < rank && used < 100; ++i)
    used += snprintf(text + used, 24, "%s%llu", i ? ", " : "", (unsigned long long)shape[i]);
  memcpy(text + used, "]", 2);
}

static inline int halbuild_has_shape(const halbuild_parameter_info *info,
                                     const halbuild_stored *stored, int is_gguf) {
  const uint64_t *wanted = info->shape, *found = stored->shape;
  uint32_t wanted_rank = info->rank, found_rank = stored->rank;
  /* ggml does not write the outer axes of length 1. */
  while (is_gguf && wanted_rank && *wanted == 1) ++wanted, --wanted_rank;
  while (is_gguf && found_rank && *found == 1) ++found, --found_rank;
  return wanted_rank == found_rank && !memcmp(wanted, found, found_rank * sizeof *found);
}

/* Notes where a tensor is, for each parameter that has its name. */
static inline halbuild_result halbuild_match(halbuild_reader *reader, const halbuild_stored *stored,
                                             int is_gguf) {
  const halbuild_program *program = reader->self->program;
  uint32_t i;
  for (i = 0; i < program->parameter_count && !reader->is_damaged; ++i) {
    const halbuild_parameter_info *info = &program->parameters[i];
    char wanted[128], found[128];
    if (strcmp(info->key, stored->key)) continue;
    reader->offsets[i] = stored->offset + 1;
    if (!strcmp(info->type, stored->type) && halbuild_has_shape(info, stored, is_gguf)) continue;
    halbuild_spell_type(wanted, info->type, info->shape, info->rank);
    halbuild_spell_type(found, stored->type, stored->shape, stored->rank);
    return halbuild_fail(reader->self, HALBUILD_ERROR_PARAMETER, "%s: '%s' must be %s, not %s",
                         reader->path, info->key, wanted, found);
  }
  return HALBUILD_SUCCESS;
}
