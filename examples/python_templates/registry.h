#include <stddef.h>

typedef struct {
  const char *name, *op;
  const unsigned char *code;
  size_t bytes;
  int bindings, unroll, needs_16_bit_storage;
} Shader;

/* The last entry has no name. */
extern const Shader shaders[];
