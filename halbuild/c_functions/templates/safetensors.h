/* safetensors. Its header is a JSON object, of which only the parameters' entries are parsed. -- */

static inline void halbuild_well_formed(halbuild_reader *reader, int holds) {
  halbuild_insist(reader, holds, "its header is malformed");
}

static inline int halbuild_accept(halbuild_reader *reader, char mark) {
  if (reader->result) return 0;
  reader->at += strspn(reader->at, " \t\r\n");
  return *reader->at == mark && ++reader->at;
}

static inline void halbuild_expect(halbuild_reader *reader, char mark) {
  halbuild_well_formed(reader, halbuild_accept(reader, mark));
}

static inline unsigned long halbuild_take_hex(halbuild_reader *reader) {
  char digits[5] = {0};
  int i;
  for (i = 0; i < 4 && *reader->at; ++i) digits[i] = *reader->at++;
  halbuild_well_formed(reader, strspn(digits, "0123456789abcdefABCDEF") == 4);
  return strtoul(digits, NULL, 16);
}

/* The string is decoded in place, as UTF-8, which is never longer. A zero takes two bytes, so that
 * it does not end the string. */
static inline char *halbuild_take_string(halbuild_reader *reader) {
  static const char escapes[] = "b\bf\fn\nr\rt\t//\\\\\"\"";
  char *start, *to;
  halbuild_expect(reader, '"');
  for (start = to = reader->at; !reader->result && *reader->at && *reader->at != '"';) {
    const char *escape;
    if (*reader->at != '\\') {
      *to++ = *reader->at++;
    } else if (reader->at[1] == 'u') {
      unsigned long code = (reader->at += 2, halbuild_take_hex(reader));
      int more;
      if (code >> 10 == 0x36 && !strncmp(reader->at, "\\u", 2)) /* The first of a surrogate pair. */
        code =
            0x10000 + ((code & 0x3FF) << 10) + (reader->at += 2, halbuild_take_hex(reader) & 0x3FF);
      more = (code >= 0x80 || !code) + (code >= 0x800) + (code >= 0x10000);
      *to++ = (char)((more ? 0xFF80ul >> more : 0) | code >> 6 * more);
      while (more--) *to++ = (char)(0x80 | (code >> 6 * more & 0x3F));
    } else if (reader->at[1] && (escape = strchr(escapes, reader->at[1])) != NULL) {
      *to++ = escapes[(escape - escapes) | 1];
      reader->at += 2;
    } else {
      halbuild_well_formed(reader, 0);
    }
  }
  halbuild_expect(reader, '"');
  *to = 0;
  return start;
}

/* Reads a list of at most `room` whole numbers, and returns how many there were. */
static inline uint32_t halbuild_take_numbers(halbuild_reader *reader, uint64_t *into,
                                             uint32_t room) {
  uint32_t count = 0;
  halbuild_expect(reader, '[');
  if (halbuild_accept(reader, ']')) return 0;
  do {
    reader->at += strspn(reader->at, " \t\r\n");
    halbuild_well_formed(reader, count < room && *reader->at >= '0' && *reader->at <= '9');
    if (!reader->result) into[count++] = strtoull(reader->at, &reader->at, 10);
  } while (halbuild_accept(reader, ','));
  halbuild_expect(reader, ']');
  return count;
}

/* Goes to the comma or the brace that follows a value. */
static inline void halbuild_skip_value(halbuild_reader *reader) {
  size_t depth = 0;
  while (!reader->result && *reader->at && (depth || !strchr(",}]", *reader->at))) {
    depth += *reader->at == '{' || *reader->at == '[';
    depth -= *reader->at == '}' || *reader->at == ']';
    if (*reader->at == '"') halbuild_take_string(reader);
    else ++reader->at;
  }
}

/* Gives the type as a spec spells it. */
static inline const char *halbuild_take_dtype(halbuild_reader *reader) {
  static const struct { const char *stored, *name; } types[] = {
${safetensors_types}  };
  const char *type = halbuild_take_string(reader);
  size_t i;
  for (i = 0; i < sizeof types / sizeof *types; ++i)
    if (!strcmp(types[i].stored, type)) return types[i].name;
  return "unknown";
}

/* Reads what follows a tensor's key. */
static inline void halbuild_take_entry(halbuild_reader *reader, const char *key) {
  halbuild_stored stored = {key, "unknown", {0}, 0, 0, 0};
  uint64_t range[2] = {0, 0};
  halbuild_expect(reader, '{');
  do {
    const char *field = halbuild_take_string(reader);
    halbuild_expect(reader, ':');
    if (!strcmp(field, "dtype")) stored.type = halbuild_take_dtype(reader);
    else if (!strcmp(field, "shape"))
      stored.rank = halbuild_take_numbers(reader, stored.shape, HALBUILD_MAX_RANK);
    else if (!strcmp(field, "data_offsets"))
      halbuild_well_formed(reader, halbuild_take_numbers(reader, range, 2) == 2);
    else halbuild_skip_value(reader);
  } while (halbuild_accept(reader, ','));
  halbuild_expect(reader, '}');
  stored.offset = range[0], stored.bytes = range[1] - range[0];
  halbuild_match(reader, &stored);
}

static inline void halbuild_scan_safetensors(halbuild_reader *reader) {
  const halbuild_program *program = reader->self->program;
  if (!halbuild_take_text(reader, ${safetensors_header_bytes}, "bytes in its header")) return;
  reader->data_start = reader->position;
  halbuild_expect(reader, '{');
  if (halbuild_accept(reader, '}')) return;
  do {
    const char *key = halbuild_take_string(reader);
    const uint32_t i = halbuild_seek_key(program, key);
    halbuild_expect(reader, ':');
    if (i < program->parameter_count && !strcmp(program->parameters[i].key, key))
      halbuild_take_entry(reader, key);
    else halbuild_skip_value(reader);
  } while (halbuild_accept(reader, ','));
  halbuild_expect(reader, '}');
  halbuild_expect(reader, 0);
}
