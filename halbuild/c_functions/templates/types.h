/* After any result but the first, halbuild_message says more. */
typedef enum halbuild_result {
  HALBUILD_SUCCESS = 0,
  HALBUILD_ERROR_ARGUMENT,    /* An argument or a `require` does not hold. Nothing has run. */
  HALBUILD_ERROR_PARAMETER,   /* A parameter is missing or wrong, or its file is. */
  HALBUILD_ERROR_UNSUPPORTED, /* There is no such device, or it cannot run the function. */
  HALBUILD_ERROR_MEMORY,      /* The host or the device is out of memory. */
  HALBUILD_ERROR_DEVICE       /* Any other failure of Vulkan or CUDA. */
} halbuild_result;

typedef enum halbuild_space {
  HALBUILD_NO_SPACE = 0,
  HALBUILD_HOST_SPACE,
  HALBUILD_VULKAN_SPACE,
  HALBUILD_CUDA_SPACE,
  HALBUILD_ARENA_SPACE /* A transient, until its call has been checked. */
} halbuild_space;

/* A range of a device's memory. */
typedef struct halbuild_span {
  uint64_t handle; /* A pointer, a VkBuffer or a CUdeviceptr. */
  uint64_t offset, bytes;
  halbuild_space space;
} halbuild_span;

/* A part of a span. It is empty if the span does not hold it. */
static inline halbuild_span halbuild_subspan(halbuild_span span, uint64_t offset, uint64_t bytes) {
  const int fits = offset <= span.bytes && bytes <= span.bytes - offset;
  span.offset += fits ? offset : 0;
  span.bytes = fits ? bytes : 0;
  return span;
}

/* What the build knows. ------------------------------------------------------------------------ */

/* Where one of a dispatch's resources goes. */
typedef struct halbuild_slot {
  uint32_t set, ordinal, element, is_uniform;
} halbuild_slot;

/* Where one of a dispatch's numbers goes. */
typedef struct halbuild_number_slot {
  const char *name, *dtype;
  uint32_t offset, bytes;
} halbuild_number_slot;

/* An export's interface on one target. Equal lists of slots have one address. */
typedef struct halbuild_slot_map {
  const char *target;
  const halbuild_slot *slots;
  const uint64_t *min_bytes; /* For each slot. */
  uint32_t slot_count;
  const halbuild_number_slot *push_slots;
  uint32_t push_bytes;
} halbuild_slot_map;

typedef struct halbuild_kernel_info {
  const char *name;
  const halbuild_slot_map *maps; /* The last has no target. */
} halbuild_kernel_info;

/* A kernel that a tuned name may stand for. The first that suits a dispatch is taken. */
typedef struct halbuild_pick {
  halbuild_space space;    /* That of the kind of device. The last pick has none. */
  const char *device_name; /* It is empty for a default. */
  uint64_t up_to;          /* The largest product of a grid's counts, or 0 for any. */
  uint32_t kernel;
  uint32_t tile[3]; /* What a workgroup covers of a workload, or zeros for its own size. */
} halbuild_pick;

typedef struct halbuild_parameter_info {
  const char *name;
  const char *key;  /* Its name in a file. */
  const char *type; /* Its `dtype`, or GGUF's block type. */
  const uint64_t *shape;
  uint32_t rank;
  uint64_t bytes;
} halbuild_parameter_info;

typedef struct halbuild_pool_info {
  const void *data;
  uint64_t bytes;
} halbuild_pool_info;

typedef struct halbuild_program {
  const halbuild_kernel_info *kernels;
  const halbuild_parameter_info *parameters; /* Sorted by key. */
  const halbuild_pool_info *pools;
  uint32_t kernel_count, parameter_count, pool_count, function_count, tuned_count;
  uint32_t max_steps, max_bindings, max_push_words; /* In one call. These words have 64 bits. */
} halbuild_program;

typedef struct halbuild_function_info {
  const halbuild_program *program;
  const char *name;
  uint32_t ordinal, dispatch_count;
} halbuild_function_info;

/* What a driver is given. ---------------------------------------------------------------------- */

typedef struct halbuild_kernel {
  const halbuild_slot_map *map;
  uint32_t workgroup_size[3];
  int is_prepared; /* It is not until a function needs it. */
  int is_unsupported;
} halbuild_kernel;

typedef struct halbuild_bound {
  halbuild_span span;
  int is_indirect; /* It is the caller's, and so may be other memory under the same handle. */
} halbuild_bound;

typedef enum halbuild_step_kind {
  HALBUILD_STEP_LAUNCH,
  HALBUILD_STEP_FILL, /* Repeats `word`. Unless that is 0, the binding is whole words. */
  HALBUILD_STEP_BARRIER
} halbuild_step_kind;

typedef struct halbuild_step {
  halbuild_step_kind kind;
  uint32_t kernel, dispatch; /* Ordinals, in the program and in the function. */
  uint32_t workgroups[3], word;
  halbuild_bound *bindings;
  void *push;
} halbuild_step;

/* An allocation that the module owns. */
typedef struct halbuild_block {
  struct halbuild_block *next;
  halbuild_span span;
  uint64_t memory; /* The driver's, such as a VkDeviceMemory. */
  int is_retired;  /* It was the arena, and unfinished work may still use it. */
} halbuild_block;

typedef struct halbuild_parameter {
  halbuild_span given; /* It is in no space while the parameter is missing. */
  halbuild_span own;   /* What the module allocated for it, if anything. */
} halbuild_parameter;

typedef struct halbuild_module halbuild_module;

typedef struct halbuild_driver {
  halbuild_space space;
  void *state;
  char device_name[256];
  /* Each of these two has a value for storage buffers, and one for uniform buffers. */
  uint64_t alignment[2], max_bytes[2];
  uint32_t max_workgroups[3];
  int is_busy; /* Whether work that has not ended may use the arena. */
  /* Chooses a variant, calls halbuild_choose_map for it, and makes it ready. */
  halbuild_result (*prepare)(halbuild_module *, uint32_t kernel);
  /* `span.bytes` is set, and is not 0. Even after a failure, `release` follows. */
  halbuild_result (*allocate)(halbuild_module *, halbuild_block *);
  void (*release)(halbuild_module *, halbuild_block *);
  /* Copies from `from` or else to `to`, after all earlier work, and waits. */
  halbuild_result (*copy)(halbuild_module *, halbuild_span, const void *from, void *to);
  halbuild_result (*run)(halbuild_module *, const halbuild_function_info *, size_t step_count);
  /* Undoes as much as was opened. */
  void (*close)(halbuild_module *);
} halbuild_driver;

/* Its members are not for programs. One thread at a time may use it. */
struct halbuild_module {
  const halbuild_program *program;
  halbuild_driver driver;
  halbuild_result opened;
  halbuild_kernel *kernels;
  halbuild_block *blocks;
  halbuild_span arena, empty, *pools;
  halbuild_parameter *parameters;
  uint64_t generation; /* It grows whenever one of its handles may come to mean other memory. */
  /* The latest call. */
  uint32_t *dispatched; /* The kernel of each of its dispatches, even of one that has no work. */
  halbuild_step *steps;
  halbuild_bound *bindings;
  uint64_t *push;
  char message[512];
};
