/* GGUF, versions 2 and 3. ---------------------------------------------------------------------- */

static inline void halbuild_skip_gguf_value(halbuild_reader *reader, uint64_t type, int depth) {
  static const unsigned char sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  enum { halbuild_string = 8, halbuild_array = 9 };
  if (type >= sizeof sizes || depth > 8) {
    reader->is_damaged = 1;
  } else if (type == halbuild_array) {
    const uint64_t inner = halbuild_take_word(reader, 4);
    uint64_t count = halbuild_take_word(reader, 8);
    if (inner < sizeof sizes && sizes[inner] && !(count >> 44))
      halbuild_skip_bytes(reader, count * sizes[inner]);
    else if (count >> 32) reader->is_damaged = 1;
    else while (count-- && !reader->is_damaged) halbuild_skip_gguf_value(reader, inner, depth + 1);
  } else {
    const uint64_t bytes = type == halbuild_string ? halbuild_take_word(reader, 8) : sizes[type];
    halbuild_skip_bytes(reader, bytes);
  }
}

static inline halbuild_result halbuild_scan_gguf(halbuild_reader *reader) {
  static const struct { uint32_t id; const char *name; } types[] = {
${gguf_types}  };
  const uint64_t version = halbuild_take_word(reader, 4);
  uint64_t tensors = halbuild_take_word(reader, 8), pairs = halbuild_take_word(reader, 8);
  uint64_t alignment = 32;
  reader->is_damaged = reader->is_damaged || version < 2 || version > 3;
  for (; pairs && !reader->is_damaged; --pairs) {
    uint64_t type;
    HALBUILD_TRY(halbuild_take_text(reader));
    type = halbuild_take_word(reader, 4);
    if (type == 4 && !strcmp(reader->text, "general.alignment"))
      alignment = halbuild_take_word(reader, 4);
    else
      halbuild_skip_gguf_value(reader, type, 0);
  }
  for (; tensors && !reader->is_damaged; --tensors) {
    halbuild_stored stored = {NULL, "unknown", {0}, 0, 0};
    uint64_t id;
    size_t i;
    HALBUILD_TRY(halbuild_take_text(reader));
    stored.key = reader->text;
    stored.rank = (uint32_t)halbuild_take_word(reader, 4);
    if (stored.rank > HALBUILD_MAX_RANK) reader->is_damaged = 1, stored.rank = 0;
    /* GGUF lists the innermost length first. */
    for (i = stored.rank; i;) stored.shape[--i] = halbuild_take_word(reader, 8);
    id = halbuild_take_word(reader, 4);
    stored.offset = halbuild_take_word(reader, 8);
    reader->is_damaged = reader->is_damaged || stored.offset >> 62;
    for (i = 0; i < sizeof types / sizeof *types; ++i)
      if (types[i].id == id) stored.type = types[i].name;
    HALBUILD_TRY(halbuild_match(reader, &stored, 1));
  }
  if (alignment) reader->data_start = (reader->position + alignment - 1) / alignment * alignment;
  else reader->is_damaged = 1;
  return HALBUILD_SUCCESS;
}
