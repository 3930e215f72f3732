/* Continues a list of tokens, as generate.py does, with no Python:
 *
 *   generate cpu model.safetensors 20 464 1266 835 284 2193 257 3303 318
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "decoder_on_cpu.h"
#ifdef WITH_VULKAN
#include "decoder_on_vulkan.h"
#endif
#ifdef WITH_CUDA
#include "decoder_on_cuda.h"
#endif

/* A whole number below 2^31, or else -1. */
static int number(const char *text) {
  char *end;
  const long value = strtol(text, &end, 10);
  return *text && !*end && value >= 0 && value < INT32_MAX ? (int)value : -1;
}

static halbuild_result generate(halbuild_module *model, const char *weights, int count,
                                char **prompt, int prompt_length) {
  const int length = prompt_length + count - 1;
  const uint64_t position_bytes = sizeof(float) * decoder_option_layers * 2 * decoder_option_width;
  halbuild_span cache, next, logits;
  uint32_t token = 0;

  HALBUILD_TRY(halbuild_load_parameters(model, weights));
  HALBUILD_TRY(halbuild_allocate(model, position_bytes * (uint64_t)length, &cache));
  HALBUILD_TRY(halbuild_allocate(model, decoder_option_vocabulary * sizeof(float), &logits));
  HALBUILD_TRY(halbuild_allocate(model, sizeof token, &next));

  for (int pos = 0; pos < length; ++pos) {
    if (pos < prompt_length) token = (uint32_t)number(prompt[pos]);
    HALBUILD_TRY(decoder_call_step(model, length, token, (uint32_t)pos, cache, next, logits));
    if (pos + 1 < prompt_length) continue;
    HALBUILD_TRY(halbuild_read(model, next, &token, sizeof token));
    printf("%lu%c", (unsigned long)token, pos + 1 < length ? ' ' : '\n');
  }
  return HALBUILD_SUCCESS;
}

int main(int argc, char **argv) {
  const int count = argc > 4 ? number(argv[3]) : 0;
  const char *device = count > 0 && count <= 1024 ? argv[1] : "";
  halbuild_module *model;
  halbuild_result result;

  for (int i = 4; i < argc; ++i)
    if (number(argv[i]) < 0) device = "";

  if (!strcmp(device, "cpu")) result = decoder_open_cpu(&model, 0);
#ifdef WITH_VULKAN
  else if (!strcmp(device, "vulkan")) result = decoder_open_vulkan(&model, NULL);
#endif
#ifdef WITH_CUDA
  else if (!strcmp(device, "cuda")) result = decoder_open_cuda(&model, 0);
#endif
  else {
    fputs("usage: generate DEVICE WEIGHTS COUNT TOKEN...\n"
          "DEVICE is cpu, or vulkan or cuda if CMake found it. COUNT is from 1 to 1024.\n"
          "Each TOKEN is a number from the model's vocabulary.\n", stderr);
    return 2;
  }

  if (!result) result = generate(model, argv[2], count, argv + 4, argc - 4);
  if (result) fprintf(stderr, "%s\n", halbuild_message(model));
  halbuild_close(model); /* This frees the weights, the cache and the outputs. */
  return result ? 1 : 0;
}
