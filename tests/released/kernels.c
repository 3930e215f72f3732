/* What a C program may use of the module of kernels.yaml. Lines may be added, and never changed. */
#include <vulkan/vulkan.h>

#include "m_cpu.h"
#include "m_embed.h"
#include "m_threads.h"

typedef const halbuild_export *kernel;
typedef const halbuild_variant *variant;

typedef char statuses_keep_their_values[
    HALBUILD_OK == 0 && HALBUILD_UNSUPPORTED == 1 && HALBUILD_MISALIGNED == 2 &&
    HALBUILD_BAD_GRID == 3 && HALBUILD_TOO_SMALL == 4 && HALBUILD_BAD_IMAGE == 5 ? 1 : -1];

kernel (*const embed1)(const char *) = m_find;
kernel (*const embed2)(const char *, const halbuild_axis *, size_t) = m_find_by_axes;
kernel (*const embed3)(kernel, const char *, const halbuild_axis *, size_t) = m_next_by_axes;
variant (*const embed4)(kernel, const halbuild_device *) = m_select;
variant (*const embed5)(kernel, const halbuild_device *, uint64_t) = m_select_for_size;
const char *(*const embed6)(variant, const halbuild_device *) = m_lacks;
uint32_t (*const embed7)(variant, const halbuild_device *) = m_subgroup_size;
void (*const embed8)(m_vulkan_device *, const VkCooperativeMatrixPropertiesKHR *, uint32_t) =
    m_describe_matrices;
const halbuild_export embed9 = {.name = "", .pattern = "", .axis_count = 0, .is_tuned = 1};
const halbuild_variant embed10 = {.code = NULL, .tile = {1, 1, 1}, .tuned_for = "", .up_to = 0};
const halbuild_image_type embed11 = {
    .dimensions = 2, .arrayed = 0, .write_only = 0, .format = "", .sampled_type = ""};
const halbuild_binding embed12 = {.image = &embed11};

const halbuild_cpu_kernel *(*const cpu1)(const char *) = m_cpu_find;
const halbuild_cpu_kernel *(*const cpu2)(halbuild_grid *) = m_tuned_scale;
halbuild_status (*const cpu3)(const char *) = m_cpu_force;
halbuild_status (*const cpu4)(halbuild_grid, const halbuild_image *, const halbuild_image *) =
    m_run_shrink;
halbuild_image (*const cpu5)(const void *, halbuild_format, uint32_t, uint32_t, uint32_t) =
    halbuild_image_of;
const halbuild_image cpu6 = {
    .texels = NULL, .format = HALBUILD_RGBA8, .width = 1, .height = 1, .depth = 1,
    .row_texels = 1, .levels = 1,
    .sampler = {.filter = HALBUILD_LINEAR, .mip_filter = HALBUILD_NEAREST,
                .address = {HALBUILD_CLAMP, HALBUILD_REPEAT, HALBUILD_MIRROR_CLAMP},
                .border = HALBUILD_BORDER_WHITE, .unnormalized = 0}};
const halbuild_cpu_buffer cpu7 = {.data = NULL, .bytes = 0};

halbuild_thread_pool *(*const pool1)(uint32_t) = halbuild_thread_pool_create;
uint32_t (*const pool2)(const halbuild_thread_pool *) = halbuild_thread_pool_size;
void (*const pool3)(halbuild_thread_pool *) = halbuild_thread_pool_destroy;
