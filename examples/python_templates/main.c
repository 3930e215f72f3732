#include <stdio.h>
#include <string.h>

#include "registry.h"

int main(void) {
  for (const Shader *each = shaders; each->name; each++) {
    if (memcmp(each->code, "\x03\x02\x23\x07", 4)) return 1; /* SPIR-V starts with these. */
    printf("%s: %s, unrolled by %d%s\n", each->name, each->op, each->unroll,
           each->needs_16_bit_storage ? ", with 16-bit storage" : "");
  }
  return 0;
}
