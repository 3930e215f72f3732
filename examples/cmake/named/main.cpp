// Stands for a library that knows its shaders only as NAME_data and NAME_len, and by tables of
// those. Where it would make a pipeline, this reads the workgroup size from the SPIR-V.
#include <cstdio>
#include <cstdlib>

#include "shaders.hpp"

static void report(const char *name, const char *type, const void *data, uint64_t len) {
  const uint32_t magic = 0x07230203, op_execution_mode = 16, op_execution_mode_id = 331;
  const uint32_t op_constant = 43;
  const auto *words = static_cast<const uint32_t *>(data);
  uint32_t width = 0, width_id = 0;
  uint64_t at = 5;
  for (; at < len / 4; at += words[at] >> 16) {
    const uint32_t opcode = words[at] & 0xFFFF;
    if (opcode == op_execution_mode) width = words[at + 3];
    if (opcode == op_execution_mode_id) width_id = words[at + 3];
    if (opcode == op_constant && words[at + 2] == width_id) width = words[at + 3];
  }
  if (words[0] != magic || 4 * at != len) std::abort();
  std::printf("%s%s: %u wide\n", name, type, width);
}

int main() {
  const char *types[] = {" f32", " f16"};
  for (int half = 0; half < 2; ++half) report("scale", types[half], scale_data[half], scale_len[half]);
  for (int half = 0; half < 2; ++half) report("shift", types[half], shift_data[half], shift_len[half]);
#ifdef HAS_INTEGER_DOT
  report("dot_i8", "", dot_i8_data, dot_i8_len);
#endif
}
