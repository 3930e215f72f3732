/* Makes the calls that a file lists, and writes each one's result, message and spans to another. */

#define GUARD 256 /* A span has so many bytes of its buffer on each side. */
#define BATCH 7   /* So many calls go into one command buffer, and then their buffers are freed. */

typedef struct outcome {
  int32_t result;
  char message[512];
  halbuild_span buffers[16];
  uint32_t count;
} outcome;

static FILE *script;

static void take(void *into, size_t bytes) { assert(fread(into, 1, bytes, script) == bytes); }

static halbuild_span take_span(halbuild_module *m, outcome *own) {
  halbuild_span *buffer = &own->buffers[own->count++];
  uint64_t bytes;
  char *data;
  take(&bytes, sizeof bytes);
  take(data = (char *)malloc(bytes), bytes);
  assert(!halbuild_upload(m, data, bytes, buffer));
  free(data);
  return halbuild_subspan(*buffer, GUARD, bytes - 2 * GUARD);
}

/* The test writes this function from the manifest. */
static halbuild_result call_one(halbuild_module *m, uint32_t function, outcome *own);
#include "call_one.inc"

static void put(halbuild_module *m, const outcome *own, FILE *results) {
  uint32_t i;
  fwrite(&own->result, sizeof own->result, 1, results);
  fwrite(own->message, sizeof own->message, 1, results);
  for (i = 0; i < own->count; ++i) {
    char *data = (char *)malloc(own->buffers[i].bytes);
    assert(!halbuild_read(m, own->buffers[i], data, own->buffers[i].bytes));
    fwrite(data, own->buffers[i].bytes, 1, results);
    free(data);
    halbuild_free(m, own->buffers[i]);
  }
}

/* The paths are those of the calls, of the results, and of any files of parameters. */
static void replay(halbuild_module *m, char **paths) {
  FILE *results = fopen(paths[1], "wb");
  outcome batch[BATCH];
  uint32_t function, count, i;
  script = fopen(paths[0], "rb");
  for (paths += 2; *paths; ++paths) assert(!halbuild_load_parameters(m, *paths));
  do {
    memset(batch, 0, sizeof batch);
    begin_calls(m);
    for (count = 0; count < BATCH && fread(&function, sizeof function, 1, script); ++count)
      if ((batch[count].result = (int32_t)call_one(m, function, &batch[count])) != 0)
        strcpy(batch[count].message, halbuild_message(m));
    finish_calls(m);
    for (i = 0; i < count; ++i) put(m, &batch[i], results);
  } while (count);
  fclose(script);
  fclose(results);
}
