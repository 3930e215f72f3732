/* GGUF, versions 2 and 3. ---------------------------------------------------------------------- */

static inline int halbuild_take_gguf_name(halbuild_reader *reader) {
  return halbuild_take_text(reader, ${gguf_name_bytes}, "bytes in a name");
}

static inline void halbuild_skip_gguf_value(halbuild_reader *reader, uint64_t type) {
  static const unsigned char sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  enum { halbuild_string = 8, halbuild_array = 9 };
  uint64_t count = 1;
  if (type == halbuild_array) {
    type = halbuild_take_word(reader, 4);
    count = halbuild_take_word(reader, 8);
  }
  if (type < sizeof sizes && sizes[type]) {
    halbuild_skip_bytes(reader, count >> 60 ? UINT64_MAX : count * sizes[type]);
    return;
  }
  halbuild_insist(reader, type == halbuild_string, "its metadata has a value of an unknown type");
  halbuild_insist(reader, count <= reader->strings_left,
                  "its metadata has more than ${gguf_strings} strings");
  reader->strings_left -= count;
  while (count-- && !reader->result) halbuild_skip_bytes(reader, halbuild_take_word(reader, 8));
}

/* Reads the metadata, and returns the alignment of the data. */
static inline uint64_t halbuild_take_gguf_metadata(halbuild_reader *reader) {
  uint64_t items = halbuild_take_count(reader, 8, ${gguf_entries}, "items of metadata");
  uint64_t alignment = 32;
  reader->strings_left = ${gguf_strings};
  while (items-- && halbuild_take_gguf_name(reader)) {
    const uint64_t type = halbuild_take_word(reader, 4);
    if (strcmp(reader->text, "general.alignment")) {
      halbuild_skip_gguf_value(reader, type);
      continue;
    }
    alignment = halbuild_take_word(reader, 4);
    halbuild_insist(reader, type == 4 && alignment && !(alignment & (alignment - 1)),
                    "its alignment is not a power of two");
  }
  return alignment;
}

static inline void halbuild_scan_gguf(halbuild_reader *reader) {
  static const struct { uint32_t id; const char *name; } types[] = {
${gguf_types}  };
  const uint64_t version = halbuild_take_word(reader, 4);
  uint64_t tensors, alignment;
  halbuild_insist(reader, version == 2 || version == 3,
                  "only little-endian versions 2 and 3 are read");
  tensors = halbuild_take_count(reader, 8, ${gguf_entries}, "tensors");
  alignment = halbuild_take_gguf_metadata(reader);
  while (tensors-- && halbuild_take_gguf_name(reader)) {
    halbuild_stored stored = {reader->text, "unknown", {0}, 0, 0, 0};
    uint64_t id;
    size_t i;
    stored.rank = (uint32_t)halbuild_take_count(reader, 4, ${gguf_rank}, "axes in a tensor");
    /* GGUF lists the innermost length first. */
    for (i = stored.rank; i;) stored.shape[--i] = halbuild_take_word(reader, 8);
    id = halbuild_take_word(reader, 4);
    stored.offset = halbuild_take_word(reader, 8);
    for (i = 0; i < sizeof types / sizeof *types; ++i)
      if (types[i].id == id) stored.type = types[i].name;
    halbuild_match(reader, &stored);
  }
  if (!reader->result)
    reader->data_start = (reader->position + alignment - 1) / alignment * alignment;
}
