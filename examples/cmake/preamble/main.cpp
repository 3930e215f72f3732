// Runs each variant that the device can. The sum overflows in 32 bits, and so shows which ran.
#include <cstdio>
#include <string_view>

#include "compute.h"
#include "maps_embed.h"

int main() {
  constexpr uint32_t count = 256, other = 0xF0000000;
  Compute compute(true);
  int failures = 0;
  for (const halbuild_export *kernel = maps_exports; kernel->name; ++kernel) {
    const halbuild_variant *variant = maps_select(kernel, compute.description);
    if (!variant) continue;
    Buffer x = compute.buffer(count), y = compute.buffer(count);
    for (uint32_t i = 0; i < count; ++i) x.words[i] = i << 24;
    compute.dispatch(*variant, {x, y}, &other, count / variant->workgroup_size[0]);

    const bool is_wide = std::string_view(kernel->axes[0].value) == "u64";
    int wrong = 0;
    for (uint32_t i = 0; i < count; ++i) {
      const uint64_t sum = uint64_t(x.words[i]) + other;
      wrong += y.words[i] != (is_wide ? sum : uint32_t(sum)) / 2;
    }
    std::printf("%s: %d of %u wrong\n", kernel->name, wrong, count);
    failures += wrong;
  }
  return failures != 0;
}
