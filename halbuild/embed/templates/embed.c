/* Written by halbuild. It is C99 and C++, and calls nothing of the C library. */
#include "${m}_embed.h"

${blob}
${tables}

static int compare(const char *a, const char *b) {
  while (*a && *a == *b) ++a, ++b;
  return (unsigned char)*a - (unsigned char)*b;
}

const halbuild_export *${m}_find(const char *name) {
  size_t low = 0, high = ${m}_count;
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    const int order = compare(name, ${m}_exports[middle].name);
    if (!order) return &${m}_exports[middle];
    if (order < 0) high = middle;
    else low = middle + 1;
  }
  return NULL;
}

static int has_axis(const halbuild_export *kernel, const halbuild_axis *axis) {
  uint32_t i;
  for (i = 0; i < kernel->axis_count; ++i)
    if (!compare(kernel->axes[i].name, axis->name))
      return !compare(kernel->axes[i].value, axis->value);
  return 0;
}

const halbuild_export *${m}_next_by_axes(
    const halbuild_export *after, const char *pattern, const halbuild_axis *axes, size_t count) {
  const halbuild_export *kernel;
  for (kernel = after ? after + 1 : ${m}_exports; kernel->name; ++kernel) {
    size_t i = 0;
    if (pattern && compare(pattern, kernel->pattern)) continue;
    while (i < count && has_axis(kernel, &axes[i])) ++i;
    if (i == count) return kernel;
  }
  return NULL;
}

const halbuild_export *${m}_find_by_axes(
    const char *pattern, const halbuild_axis *axes, size_t count) {
  const halbuild_export *first = ${m}_next_by_axes(NULL, pattern, axes, count);
  return first && !${m}_next_by_axes(first, pattern, axes, count) ? first : NULL;
}

static int lists(const char *const *list, const char *text) {
  while (list && *list)
    if (!compare(*list++, text)) return 1;
  return 0;
}

static int is_digit(char c) { return c >= '0' && c <= '9'; }

static unsigned long take_number(const char **text) {
  unsigned long number = 0;
  while (is_digit(**text)) number = 10 * number + (unsigned long)(*(*text)++ - '0');
  return number;
}

/* The same words, with numbers that are no lower. Of a triple, only the first part counts. */
static int is_at_least(const char *has, const char *needs) {
  int order = 0;
  while (*needs && *needs != '-') {
    if (is_digit(*needs) && is_digit(*has)) {
      const unsigned long a = take_number(&has), b = take_number(&needs);
      if (!order) order = (a > b) - (a < b);
    } else if (*has++ != *needs++) {
      return 0;
    }
  }
  return (!*has || *has == '-') && order >= 0;
}

static int fold(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : (unsigned char)c; }

/* What follows the pattern's first item, if that item matches `c`. */
static const char *after_match(const char *pattern, int c) {
  if (*pattern == '[') {
    const int negated = pattern[1] == '!';
    const char *first = pattern + 1 + negated, *at;
    int found = 0;
    for (at = first; *at && (at == first || *at != ']'); ++at) {
      const int low = fold(*at);
      if (at[1] == '-' && at[2] && at[2] != ']') at += 2;
      found |= low <= c && c <= fold(*at);
    }
    if (*at) return found != negated ? at + 1 : NULL;
  }
  return *pattern == '?' || fold(*pattern) == c ? pattern + 1 : NULL;
}

static int matches(const char *pattern, const char *name) {
  const char *star = NULL, *resume = name, *rest;
  while (*name) {
    if (*pattern == '*') star = ++pattern, resume = name;
    else if ((rest = after_match(pattern, fold(*name))) != NULL) pattern = rest, ++name;
    else if (star) pattern = star, name = ++resume;
    else return 0;
  }
  while (*pattern == '*') ++pattern;
  return !*pattern;
}

static int has_the_name(const halbuild_variant *variant, const halbuild_device *device) {
  const char *const *pattern = variant->device_names;
  if (variant->tuned_for && (!device->name || compare(variant->tuned_for, device->name))) return 0;
  /* A name only steers the choice, so forcing a target overrides it. Code may rely on a size. */
  if (!*pattern || device->target) return 1;
  while (*pattern && !(device->name && matches(*pattern, device->name))) ++pattern;
  return *pattern != NULL;
}

static int suits(const halbuild_variant *variant, uint32_t size) {
  uint32_t i;
  if (size && variant->subgroup_multiple % size) return 0;
  for (i = 0; i < variant->subgroup_size_count; ++i)
    if (variant->subgroup_sizes[i] == size) return 1;
  return !i;
}

static int can_require(const halbuild_variant *variant, const halbuild_device *device, uint32_t size) {
  const uint32_t *extent = variant->workgroup_size;
  return suits(variant, size) && (uint64_t)extent[0] * extent[1] * extent[2] <=
                                     (uint64_t)size * device->max_workgroup_subgroups;
}

static int has_size(const halbuild_device *device, uint32_t size) {
  return device->min_subgroup_size <= size && size <= device->max_subgroup_size;
}

uint32_t ${m}_subgroup_size(const halbuild_variant *variant, const halbuild_device *device) {
  uint32_t size;
  if (!variant->subgroup_size_count && !variant->subgroup_multiple) return 0;
  if (can_require(variant, device, device->subgroup_size)) return device->subgroup_size;
  for (size = 1; size <= 128; size *= 2)
    if (has_size(device, size) && can_require(variant, device, size)) return size;
  return 0;
}

static int has_the_subgroups(const halbuild_variant *variant, const halbuild_device *device) {
  uint32_t size;
  if (${m}_subgroup_size(variant, device)) return 1;
  for (size = 1; variant->subgroups_may_vary && size <= 128; size *= 2)
    if (has_size(device, size) && !suits(variant, size)) return 0;
  return suits(variant, device->subgroup_size);
}

static int meets(const halbuild_device *device, const halbuild_need *need) {
  return (need->is_implied && !device->lists_every_need) || lists(device->features, need->name) ||
         (need->architecture && is_at_least(device->architecture, need->architecture));
}

static int exceeds(uint32_t needed, uint32_t limit) { return limit && needed > limit; }

static const char *exceeded_limit(const halbuild_variant *variant, const halbuild_device *device) {
  const halbuild_layout *layout = variant->layout;
  const uint32_t *size = variant->workgroup_size;
  uint32_t i, storage = 0, uniform = 0;
  for (i = 0; i < 3; ++i)
    if (exceeds(size[i], device->max_workgroup_size[i])) return "workgroup size";
  if (exceeds(size[0] * size[1] * size[2], device->max_invocations)) return "invocations";
  if (exceeds(variant->shared_bytes, device->max_shared_bytes)) return "shared memory";
  if (exceeds(layout->push_bytes, device->max_push_bytes)) return "push constants";
  for (i = 0; i < layout->binding_count; ++i) {
    const halbuild_binding *binding = &layout->bindings[i];
    if (exceeds(binding->set + 1, device->max_descriptor_sets)) return "descriptor sets";
    if (binding->type == HALBUILD_STORAGE) storage += binding->count;
    if (binding->type == HALBUILD_UNIFORM) uniform += binding->count;
  }
  if (exceeds(storage, device->max_storage_buffers)) return "storage buffers";
  return exceeds(uniform, device->max_uniform_buffers) ? "uniform buffers" : NULL;
}

const char *${m}_lacks(const halbuild_variant *variant, const halbuild_device *device) {
  const char *const *feature;
  uint32_t i;
  if (compare(variant->device, device->kind)) return variant->device;
  if (device->target && !lists(variant->targets, device->target)) return "target";
  if (!is_at_least(device->architecture, variant->architecture)) return variant->architecture;
  for (feature = variant->features; *feature; ++feature)
    if (!lists(device->features, *feature)) return *feature;
  for (i = 0; i < variant->need_count; ++i)
    if (!meets(device, &variant->needs[i])) return variant->needs[i].name;
  if (exceeds(variant->driver_version, device->driver_version)) return "driver version";
  if (!has_the_name(variant, device)) return "device name";
  if (!has_the_subgroups(variant, device)) return "subgroup size";
  return exceeded_limit(variant, device);
}

const halbuild_variant *${m}_select_for_size(
    const halbuild_export *kernel, const halbuild_device *device, uint64_t size) {
  uint32_t i;
  for (i = 0; kernel && i < kernel->variant_count; ++i) {
    const halbuild_variant *variant = &kernel->variants[i];
    if ((!variant->up_to || size <= variant->up_to) && !${m}_lacks(variant, device)) return variant;
  }
  return NULL;
}

const halbuild_variant *${m}_select(const halbuild_export *kernel, const halbuild_device *device) {
  return ${m}_select_for_size(kernel, device, UINT64_MAX);
}

#undef CODE
