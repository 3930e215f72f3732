/* What a program may do besides calling a function properly. */

static const halbuild_span nothing = {0, 0, 0, HALBUILD_NO_SPACE};
static uint32_t words[1024];

static void show(halbuild_module *m, halbuild_result result) {
  static const char *const names[] = {"success",     "argument", "parameter",
                                      "unsupported", "memory",   "device"};
  printf("%s%s%s\n", names[result], result ? ": " : "", result ? halbuild_message(m) : "");
}

static halbuild_span zeros(halbuild_module *m) {
  halbuild_span span;
  memset(words, 0, sizeof words);
  assert(!halbuild_upload(m, words, sizeof words, &span));
  return span;
}

static void make_mistakes(halbuild_module *m) {
  const halbuild_span x = zeros(m), y = zeros(m);
  halbuild_span foreign = x, huge;
  uint32_t i;
  foreign.space = x.space == HALBUILD_HOST_SPACE ? HALBUILD_CUDA_SPACE : HALBUILD_HOST_SPACE;
  show(m, m_call_chain(m, -1, x, y));
  show(m, m_call_chain(m, 1025, x, y));
  show(m, m_call_chain(m, INT64_MAX, x, y));
  show(m, m_call_chain(m, 8, foreign, y));
  show(m, m_call_chain(m, 8, x, halbuild_subspan(y, 2, 32)));
  show(m, m_call_chain(m, 128, x, halbuild_subspan(x, 256, 512)));
  show(m, m_call_fixed(m, 0, x, y));
  show(m, m_call_painted(m, y));
  show(m, halbuild_write(m, halbuild_subspan(y, 4090, 6), words, 7));
  show(m, halbuild_read(m, foreign, words, 4));
  show(m, halbuild_allocate(m, UINT64_MAX, &huge));
  assert(!halbuild_read(m, y, words, sizeof words));
  for (i = 0; i < 1024; ++i) assert(!words[i]); /* Nothing has run. */
  show(m, m_call_chain(m, 64, x, halbuild_subspan(x, 256, 256)));
}

static void count_writes(halbuild_module *m) {
  static const int64_t lengths[] = {64, 64, 64, 60, 500, 500};
  const halbuild_span y = zeros(m);
  const halbuild_block *block;
  size_t i;
  for (i = 0; i < sizeof lengths / sizeof *lengths; ++i) {
    const halbuild_span x = zeros(m);
    descriptor_writes = 0;
    begin_calls(m);
    assert(!m_call_chain(m, lengths[i], x, y));
    finish_calls(m);
    printf("%u\n", descriptor_writes);
    halbuild_free(m, x);
  }
  /* The arena grows while an earlier call is only recorded. The old one goes when that has ended. */
  begin_calls(m);
  assert(!m_call_chain(m, 8, zeros(m), y) && !m_call_chain(m, 1024, zeros(m), y));
  finish_calls(m);
  printf("%u layout\n", pipeline_layouts);
  for (block = m->blocks; block; block = block->next) assert(!block->is_retired);
}

/* Prints the sum of what `weighted` gives, or why it cannot be called. */
static void weigh(halbuild_module *m) {
  const halbuild_span y = zeros(m);
  const halbuild_result result = m_call_weighted(m, y);
  uint32_t sum = 0, i;
  assert(!halbuild_read(m, y, words, sizeof words));
  for (i = 0; i < 1024; ++i) sum += words[i] * (i + 1);
  if (result) show(m, result);
  else printf("%u\n", sum);
  halbuild_free(m, y);
}

static void load_each(halbuild_module *m, char **paths) {
  for (; *paths; ++paths) show(m, halbuild_load_parameters(m, *paths));
  weigh(m);
}

/* Prints one line for each file: why it was refused, or else the sum that it leads to. */
static void weigh_each(halbuild_module *m, char **paths) {
  const char *const complete = *paths++;
  for (; *paths; ++paths) {
    halbuild_result result;
    assert(!halbuild_load_parameters(m, complete));
    if ((result = halbuild_load_parameters(m, *paths)) != HALBUILD_SUCCESS) show(m, result);
    else weigh(m);
  }
}

static void give_parameters(halbuild_module *m) {
  halbuild_span own;
  uint32_t data[68], i;
  for (i = 0; i < 68; ++i) data[i] = i;
  assert(!halbuild_upload(m, data, 68, &own));
  weigh(m);
  show(m, halbuild_set_parameter(m, "nothing", data, 4));
  show(m, halbuild_set_parameter(m, "table", data, 4));
  show(m, halbuild_set_parameter(m, "table", data, 96));
  show(m, halbuild_bind_parameter(m, "blocks", own));
  weigh(m);
  show(m, halbuild_set_parameter(m, "table", data + 1, 96));
  weigh(m);
  halbuild_free(m, own);
  weigh(m);
}

static halbuild_result live(halbuild_module **m, const char *way, const char *name,
                            const char *path) {
  halbuild_span x, y;
  HALBUILD_TRY(open_module(m, way, name));
  if (!path) return HALBUILD_SUCCESS;
  HALBUILD_TRY(halbuild_load_parameters(*m, path));
  HALBUILD_TRY(halbuild_upload(*m, words, sizeof words, &x));
  HALBUILD_TRY(halbuild_allocate(*m, sizeof words, &y));
  /* A call that fails for want of memory may be made again. */
  if (m_call_chain(*m, 8, x, y) == HALBUILD_ERROR_MEMORY) assert(!m_call_chain(*m, 8, x, y));
  return m_call_chain(*m, 1024, x, y);
}

/* Fails each allocation in turn, and prints how many there were. With no path, the module is only
 * opened. */
static void starve(const char *way, const char *name, const char *path) {
  long allowed, left = -1;
  for (allowed = 0; left < 0; ++allowed) {
    halbuild_module *m;
    halbuild_result result;
    until_failure = allowed;
    result = live(&m, way, name, path);
    left = until_failure, until_failure = -1;
    assert(!result || (left < 0 && result == HALBUILD_ERROR_MEMORY && *halbuild_message(m)));
    halbuild_close(m);
  }
  printf("%ld\n", allowed - 1);
}
