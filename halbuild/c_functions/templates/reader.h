/* Reading a file of tensors. The limits are those of the Python runtime. ----------------------- */

#define HALBUILD_MAX_RANK ${safetensors_rank}
#define HALBUILD_CHUNK_BYTES (4u << 20)

/* What a file says of one tensor. */
typedef struct halbuild_stored {
  const char *key, *type;
  uint64_t shape[HALBUILD_MAX_RANK], offset;
  uint32_t rank;
  uint64_t bytes; /* Only safetensors states this. */
} halbuild_stored;

/* After the first fault nothing more is read, so only loops need to look at `result`. */
typedef struct halbuild_reader {
  halbuild_module *self;
  const char *path;
  FILE *file;
  int is_gguf;
  halbuild_result result;
  uint64_t position, data_start;
  uint64_t strings_left; /* How many more GGUF's metadata may have. */
  char *text, *at;       /* A safetensors header, or a name in a GGUF file. */
  uint64_t *offsets;     /* For each parameter, 1 more than its offset in the data, or else 0. */
  char *chunk;
} halbuild_reader;

/* Notes a fault of the file, unless `holds`. Returns whether there has been none so far. */
static inline int halbuild_insist(halbuild_reader *reader, int holds, const char *problem) {
  if (!holds && !reader->result)
    reader->result =
        halbuild_fail(reader->self, HALBUILD_ERROR_PARAMETER, "%s is not a valid %s file: %s",
                      reader->path, reader->is_gguf ? "GGUF" : "safetensors or GGUF", problem);
  return !reader->result;
}

static inline void halbuild_take_bytes(halbuild_reader *reader, void *into, size_t bytes) {
  reader->position += bytes;
  if (reader->result || fread(into, 1, bytes, reader->file) == bytes) return;
  if (ferror(reader->file))
    reader->result = halbuild_fail(reader->self, HALBUILD_ERROR_PARAMETER, "cannot read %s: %s",
                                   reader->path, strerror(errno));
  halbuild_insist(reader, 0, "it is cut short");
}

static inline uint64_t halbuild_take_word(halbuild_reader *reader, size_t bytes) {
  unsigned char data[8] = {0};
  uint64_t word = 0;
  halbuild_take_bytes(reader, data, bytes);
  while (bytes) word = word << 8 | data[--bytes];
  return reader->result ? 0 : word;
}

/* A number that has a limit. It is 0 after a fault. */
static inline uint64_t halbuild_take_count(halbuild_reader *reader, size_t bytes, uint64_t most,
                                           const char *what) {
  const uint64_t count = halbuild_take_word(reader, bytes);
  char problem[128];
  if (count <= most) return count;
  snprintf(problem, sizeof problem, "it has %llu %s, and the limit is %llu",
           (unsigned long long)count, what, (unsigned long long)most);
  halbuild_insist(reader, 0, problem);
  return 0;
}

/* Returns whether the file has so many more bytes. A `long` may have only 32 bits, so this goes in
 * steps. Each step ends with a read, since a seek may pass the end of a file. */
static inline int halbuild_pass(halbuild_reader *reader, uint64_t bytes) {
  char passed[256];
  reader->position += bytes;
  if (bytes <= sizeof passed) return fread(passed, 1, (size_t)bytes, reader->file) == bytes;
  while (bytes) {
    const uint64_t step = bytes < 1u << 30 ? bytes : 1u << 30;
    if (fseek(reader->file, (long)step - 1, SEEK_CUR) || getc(reader->file) == EOF) return 0;
    bytes -= step;
  }
  return 1;
}

static inline void halbuild_skip_bytes(halbuild_reader *reader, uint64_t bytes) {
  if (!reader->result) halbuild_insist(reader, halbuild_pass(reader, bytes), "it is cut short");
}

/* Reads a length and that much text. Returns whether it could. */
static inline int halbuild_take_text(halbuild_reader *reader, uint64_t most, const char *what) {
  const size_t bytes = (size_t)halbuild_take_count(reader, 8, most, what);
  size_t i;
  if (reader->result) return 0;
  free(reader->text);
  if (!(reader->at = reader->text = HALBUILD_NEW(char, bytes)))
    reader->result = halbuild_no_memory(reader->self);
  halbuild_take_bytes(reader, reader->text, bytes);
  /* A zero would end the text early. No UTF-8 has the byte that replaces it. */
  for (i = 0; !reader->result && i < bytes; ++i)
    if (!reader->text[i]) reader->text[i] = '\377';
  return !reader->result;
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

/* The parameters are sorted by key. This is the ordinal of the first whose key is not lower. */
static inline uint32_t halbuild_seek_key(const halbuild_program *program, const char *key) {
  uint32_t low = 0, high = program->parameter_count;
  while (low < high) {
    const uint32_t middle = low + (high - low) / 2;
    if (strcmp(program->parameters[middle].key, key) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/* Notes where a tensor is, for each parameter that has its key. */
static inline void halbuild_match(halbuild_reader *reader, const halbuild_stored *stored) {
  const halbuild_program *program = reader->self->program;
  uint32_t i = halbuild_seek_key(program, stored->key);
  for (; i < program->parameter_count && !reader->result; ++i) {
    const halbuild_parameter_info *info = &program->parameters[i];
    char wanted[128], found[128];
    if (strcmp(info->key, stored->key)) return;
    if (strcmp(info->type, stored->type) || !halbuild_has_shape(info, stored, reader->is_gguf)) {
      halbuild_spell_type(wanted, info->type, info->shape, info->rank);
      halbuild_spell_type(found, stored->type, stored->shape, stored->rank);
      reader->result =
          halbuild_fail(reader->self, HALBUILD_ERROR_PARAMETER, "%s: '%s' must be %s, not %s",
                        reader->path, info->key, wanted, found);
    }
    halbuild_insist(reader, !reader->offsets[i], "it has a parameter twice");
    halbuild_insist(reader, !(stored->offset >> 63), "a parameter's offset is too large");
    halbuild_insist(reader, reader->is_gguf || stored->bytes == info->bytes,
                    "a parameter's offsets do not fit its shape");
    reader->offsets[i] = stored->offset + 1;
  }
}
