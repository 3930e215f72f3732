/* Written by halbuild. Compile ${m}_embed.c, as C99 or C++, into the program that includes this. */
#ifndef HALBUILD_EMBED_${m}
#define HALBUILD_EMBED_${m}

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What all modules share. Each list of strings ends with NULL. */
#if defined(HALBUILD_TYPES_1) || defined(HALBUILD_TYPES_2)
#error "an older halbuild wrote a header that this file includes: build that module again"
#elif !defined(HALBUILD_TYPES_3)
#define HALBUILD_TYPES_3

/* The values are VkDescriptorType's. */
typedef enum halbuild_binding_type {
  HALBUILD_SAMPLER = 0,
  HALBUILD_COMBINED_IMAGE_SAMPLER = 1,
  HALBUILD_SAMPLED_IMAGE = 2,
  HALBUILD_STORAGE_IMAGE = 3,
  HALBUILD_UNIFORM_TEXEL_BUFFER = 4,
  HALBUILD_STORAGE_TEXEL_BUFFER = 5,
  HALBUILD_UNIFORM = 6,
  HALBUILD_STORAGE = 7,
  HALBUILD_ACCELERATION_STRUCTURE = 1000150000,
  HALBUILD_TENSOR = 1000460000
} halbuild_binding_type;

/* What a kernel declares of an image or a texel buffer. */
typedef struct halbuild_image_type {
  uint32_t dimensions;
  int arrayed, cube, multisampled, write_only;
  const char *format;       /* As GLSL spells it, or "" if the kernel takes any. */
  const char *sampled_type; /* Such as "f32", "i32" or "u32". */
} halbuild_image_type;

typedef struct halbuild_binding {
  const char *name;
  uint32_t set, ordinal;
  uint32_t count; /* Of descriptors. 0 if the host chooses. */
  halbuild_binding_type type;
  int read_only;
  const halbuild_image_type *image; /* NULL for a buffer or a sampler. */
} halbuild_binding;

typedef struct halbuild_constant {
  const char *name, *dtype;
  uint32_t offset, bytes;
} halbuild_constant;

typedef struct halbuild_layout {
  const halbuild_binding *bindings; /* By set, then by ordinal. */
  uint32_t binding_count;
  uint32_t push_bytes;
  const halbuild_constant *push_constants;
  uint32_t push_constant_count;
} halbuild_layout;

typedef struct halbuild_spec_constant {
  const char *name, *dtype;
  uint32_t id;
} halbuild_spec_constant;

/* A feature, property or extension of Vulkan, or a shape of matrix. */
typedef struct halbuild_need {
  const char *name;
  const char *architecture; /* The first that has it without being asked, or NULL. */
  int is_implied;           /* By one of the variant's capabilities or features. */
} halbuild_need;

/* An export, built for one or more targets. */
typedef struct halbuild_variant {
  const char *device;
  const char *const *targets;
  const char *architecture;
  const char *const *features;     /* The device must have all of them. */
  const char *const *device_names; /* Shell patterns. If there are any, one must match. */
  const uint32_t *subgroup_sizes;  /* If there are any, it must run with one. */
  uint32_t subgroup_size_count;
  const void *code;                /* Aligned to 8 bytes, and followed by a zero. */
  size_t code_bytes;
  const char *entry_point;
  uint32_t workgroup_size[3];
  uint32_t shared_bytes;
  const halbuild_layout *layout;   /* Within a module, equal layouts have one address. */
  const halbuild_spec_constant *spec_constants; /* Those that are still open. */
  uint32_t spec_constant_count;
  const char *const *device_features;   /* All that a VkDevice must have enabled, */
  const char *const *device_extensions; /* if it has just the version in `architecture`. */
  const halbuild_need *needs;           /* What is checked besides `features`. */
  uint32_t need_count;
  uint32_t subgroup_multiple; /* Unless it is 0, the subgroup size must divide it. */
  int subgroups_may_vary;     /* Whether the driver picks a size unless one is required. */
  int full_subgroups;         /* Whether the pipeline needs REQUIRE_FULL_SUBGROUPS_BIT. */
  uint32_t driver_version;    /* The oldest CUDA driver that reads it. */
  uint32_t tile[3];           /* What a workgroup covers of a workload. Unless tuned, its size. */
  const char *tuned_for;      /* The name of the device that it won on, or NULL. */
  uint64_t up_to;             /* The largest size that it won at, or 0 for any. */
} halbuild_variant;

typedef struct halbuild_axis {
  const char *name, *value;
} halbuild_axis;

typedef struct halbuild_export {
  const char *name;
  const char *pattern; /* Its executable's name as the spec has it: "scale_{type}_{tile}". */
  const halbuild_axis *axes;
  uint32_t axis_count;
  const halbuild_variant *variants; /* In order of preference. */
  uint32_t variant_count;
  int is_tuned; /* Whether its variants are those of other exports: the winners, then the default. */
} halbuild_export;

typedef struct halbuild_device {
  const char *kind;            /* "vulkan", "cuda" or "local". */
  const char *architecture;    /* Such as "vulkan1.2", "sm_86" or "x86_64". */
  /* LLVM's CPU features; or SPIR-V capabilities, and the Vulkan features and extensions that no
   * capability implies, such as "scalarBlockLayout". NULL: none. */
  const char *const *features;
  const char *name;            /* For tuned names, and like the next for a `condition`. */
  uint32_t subgroup_size;
  /* A limit of 0 is no limit. */
  uint32_t max_workgroup_size[3], max_invocations, max_shared_bytes, max_push_bytes;
  uint32_t max_descriptor_sets, max_storage_buffers, max_uniform_buffers;
  const char *target; /* Unless it is NULL, no other target is considered. */
  uint32_t driver_version; /* From cuDriverGetVersion. 0: it is not checked. */
  /* The other subgroup sizes, and the most subgroups in a workgroup; 0 if none can be required. */
  uint32_t min_subgroup_size, max_subgroup_size, max_workgroup_subgroups;
  int lists_every_need; /* Whether `features` has even the needs that are implied. */
} halbuild_device;

#endif

/* Indices into ${m}_exports. */
enum {
${indices}  ${m}_count
};

/* Sorted by name. */
extern const halbuild_export ${m}_exports[];

/* The export of this name, or NULL. */
const halbuild_export *${m}_find(const char *name);

/* The one export of `pattern` whose axes have these values. NULL if there is none, or several. */
const halbuild_export *${m}_find_by_axes(
    const char *pattern, const halbuild_axis *axes, size_t count);

/* Each such export in turn: pass NULL as `after`, then the last result. A NULL pattern is any. */
const halbuild_export *${m}_next_by_axes(
    const halbuild_export *after, const char *pattern, const halbuild_axis *axes, size_t count);

/* The first variant that the device can run. NULL if there is none, or if `kernel` is NULL. */
const halbuild_variant *${m}_select(const halbuild_export *kernel, const halbuild_device *device);

/* The same for a dispatch of this size, which is the product of its workload's counts. A tuned
 * name may have a winner for each range of sizes, and ${m}_select gives that of the largest. */
const halbuild_variant *${m}_select_for_size(
    const halbuild_export *kernel, const halbuild_device *device, uint64_t size);

/* NULL if the device can run the variant. Else the first thing that it lacks, for a message. */
const char *${m}_lacks(const halbuild_variant *variant, const halbuild_device *device);

/* The subgroup size to require of the pipeline, or 0 if none need be. */
uint32_t ${m}_subgroup_size(const halbuild_variant *variant, const halbuild_device *device);

${options}${push}
#ifdef __cplusplus
}
#endif
#endif
${vulkan}