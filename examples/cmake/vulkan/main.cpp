// Finds embedded kernels, takes the variants that suit the device, runs them and checks the results.
// With --no-features, it leaves the device's optional features off, and so gets other variants.
#include <cstdio>
#include <string_view>

#include "compute.h"
#include "maps_embed.h"

namespace {

constexpr uint32_t count = 1000, operand = 0x9E3779B9;

bool check(Compute &compute, const halbuild_device *device, const halbuild_export *kernel,
           uint32_t (*expected)(uint32_t)) {
  const halbuild_variant *variant = maps_select(kernel, device);
  if (!variant) {
    std::printf("%s needs %s\n", kernel->name, maps_lacks(kernel->variants, device));
    return false;
  }
  Buffer x = compute.buffer(count), y = compute.buffer(count);
  for (uint32_t i = 0; i < count; ++i) x.words[i] = i * 2654435761u;

  maps_push_map_add push{};  // the three kernels share one type
  push.count = count;
  push.operand = operand;
  const uint32_t size = variant->workgroup_size[0];
  compute.dispatch(*variant, {x, y}, &push, (count + size - 1) / size);

  int wrong = 0;
  for (uint32_t i = 0; i < count; ++i) wrong += y.words[i] != expected(x.words[i]);
  std::printf("%s (%s): %d of %u wrong\n", kernel->name, variant->targets[0], wrong, count);
  return !wrong;
}

const halbuild_export *map(const char *op) {
  const halbuild_axis axes[] = {{"op", op}};
  return maps_find_by_axes("map_{op}", axes, 1);
}

}  // namespace

int main(int argc, char **argv) {
  Compute compute(argc < 2 || std::string_view(argv[1]) != "--no-features");
  const halbuild_device *device = compute.description;
  std::printf("%s, %s\n", device->name, device->architecture);

  bool ok = check(compute, device, map("add"), [](uint32_t x) { return x + operand; });
  ok &= check(compute, device, map("mul"), [](uint32_t x) { return x * operand; });
  ok &= check(compute, device, maps_find("mul_high"),
              [](uint32_t x) { return uint32_t(uint64_t(x) * operand >> 32); });
  return !ok;
}
