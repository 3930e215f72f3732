/* safetensors. Its header is an object of objects, and no more of its syntax is read than that. -
 */

static inline int halbuild_accept(halbuild_reader *reader, char mark) {
  reader->at += strspn(reader->at, " \t\r\n");
  return !reader->is_damaged && *reader->at == mark && ++reader->at;
}

static inline void halbuild_expect(halbuild_reader *reader, char mark) {
  reader->is_damaged = !halbuild_accept(reader, mark);
}

static inline unsigned long halbuild_take_hex(halbuild_reader *reader) {
  char digits[5] = {0};
  if (strspn(reader->at, "0123456789abcdefABCDEF") < 4) reader->is_damaged = 1;
  else memcpy(digits, reader->at, 4), reader->at += 4;
  return strtoul(digits, NULL, 16);
}

/* It is decoded in place, as UTF-8, which is never longer. */
static inline char *halbuild_take_string(halbuild_reader *reader) {
  static const char escapes[] = "b\bf\fn\nr\rt\t//\\\\\"\"";
  char *start, *to;
  halbuild_expect(reader, '"');
  for (start = to = reader->at; !reader->is_damaged && *reader->at && *reader->at != '"';) {
    const char *escape;
    if (*reader->at != '\\') {
      *to++ = *reader->at++;
    } else if (reader->at[1] == 'u') {
      unsigned long code = (reader->at += 2, halbuild_take_hex(reader));
      int more;
      if (code >> 10 == 0x36 && !strncmp(reader->at, "\\u", 2)) /* The first of a surrogate pair. */
        code =
            0x10000 + ((code & 0x3FF) << 10) + (reader->at += 2, halbuild_take_hex(reader) & 0x3FF);
      more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
      *to++ = (char)((more ? 0xFF80ul >> more : 0) | code >> 6 * more);
      while (more--) *to++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    } else if (reader->at[1] && (escape = strchr(escapes, reader->at[1])) != NULL) {
      *to++ = escapes[(escape - escapes) | 1];
      reader->at += 2;
    } else {
      reader->is_damaged = 1;
    }
  }
  halbuild_expect(reader, '"');
  *to = 0;
  return start;
}

/* Returns how many there were. Only the first `room` are kept. */
static inline uint32_t halbuild_take_numbers(halbuild_reader *reader, uint64_t *into,
                                             uint32_t room) {
  uint32_t count = 0;
  halbuild_expect(reader, '[');
  if (halbuild_accept(reader, ']')) return 0;
  do {
    const char *start = reader->at;
    const uint64_t number = strtoull(start, &reader->at, 10);
    reader->is_damaged = reader->is_damaged || reader->at == start || number >> 62;
    if (count < room) into[count++] = number;
  } while (halbuild_accept(reader, ','));
  halbuild_expect(reader, ']');
  return count;
}

/* Goes to the comma or the brace that follows a value. */
static inline void halbuild_skip_value(halbuild_reader *reader) {
  size_t depth = 0;
  while (!reader->is_damaged && *reader->at && (depth || !strchr(",}]", *reader->at))) {
    depth += *reader->at == '{' || *reader->at == '[';
    depth -= *reader->at == '}' || *reader->at == ']';
    if (*reader->at == '"') halbuild_take_string(reader);
    else ++reader->at;
  }
}

/* Gives the type as a spec spells it. */
static inline const char *halbuild_take_dtype(halbuild_reader *reader) {
  char *type = halbuild_take_string(reader), *each;
  for (each = type; *each; ++each)
    if (*each >= 'A' && *each <= 'Z') *each = (char)(*each - 'A' + 'a');
  return !strncmp(type, "f8_", 3) ? "f8" : !strcmp(type, "bool") ? "u8" : type;
}

static inline halbuild_result halbuild_scan_safetensors(halbuild_reader *reader) {
  HALBUILD_TRY(halbuild_take_text(reader));
  reader->data_start = reader->position;
  halbuild_expect(reader, '{');
  if (halbuild_accept(reader, '}')) return HALBUILD_SUCCESS;
  do {
    halbuild_stored stored = {NULL, "", {0}, 0, 0};
    uint64_t range[2] = {1, 0}, bytes;
    uint32_t i;
    stored.key = halbuild_take_string(reader);
    halbuild_expect(reader, ':');
    if (!strcmp(stored.key, "__metadata__")) {
      halbuild_skip_value(reader);
      continue;
    }
    halbuild_expect(reader, '{');
    do {
      const char *field = halbuild_take_string(reader);
      halbuild_expect(reader, ':');
      if (!strcmp(field, "dtype")) stored.type = halbuild_take_dtype(reader);
      else if (!strcmp(field, "shape"))
        stored.rank = halbuild_take_numbers(reader, stored.shape, HALBUILD_MAX_RANK);
      else if (!strcmp(field, "data_offsets")) halbuild_take_numbers(reader, range, 2);
      else halbuild_skip_value(reader);
    } while (halbuild_accept(reader, ','));
    halbuild_expect(reader, '}');
    stored.offset = range[0], bytes = range[1] - range[0];
    HALBUILD_TRY(halbuild_match(reader, &stored, 0));
    for (i = 0; i < reader->self->program->parameter_count; ++i) {
      const halbuild_parameter_info *info = &reader->self->program->parameters[i];
      if (info->bytes != bytes && !strcmp(info->key, stored.key)) reader->is_damaged = 1;
    }
  } while (halbuild_accept(reader, ','));
  halbuild_expect(reader, '}');
  return HALBUILD_SUCCESS;
}
