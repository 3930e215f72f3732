
/* Images and samplers. A kernel reads and writes the caller's own memory. */
#ifndef HALBUILD_CPU_IMAGES_1
#define HALBUILD_CPU_IMAGES_1

/* An image's format does not suit its binding, an extent is 0, its rows overlap, or it has more
 * than ${most_texels} texels or ${most_levels} levels. */
#define HALBUILD_BAD_IMAGE ((halbuild_status)5)

/* GLSL's formats. The values are those of SPIR-V. */
typedef enum halbuild_format {
${formats}
} halbuild_format;

typedef enum halbuild_filter { HALBUILD_NEAREST, HALBUILD_LINEAR } halbuild_filter;
typedef enum halbuild_address { ${address_modes} } halbuild_address;
typedef enum halbuild_border { ${borders} } halbuild_border;

/* All zeros is the nearest texel, clamped to the edge, at normalised coordinates. */
typedef struct halbuild_sampler {
  halbuild_filter filter, mip_filter;
  halbuild_address address[3]; /* For x, y and z. */
  halbuild_border border;
  int unnormalized; /* Whether coordinates are in texels. */
} halbuild_sampler;

/* An image or a texel buffer. Its texels lie row after row, and then plane after plane. Layers
 * count as the extent after the last: the height of a 1D array, and the depth of a 2D array.
 * Each later mip level has half the extents but all the layers, and no gaps between its rows. It
 * starts at the next multiple of ${level_alignment} texels after the level before. */
typedef struct halbuild_image {
  void *texels; /* At a multiple of 16 bytes. A kernel may read on to the next multiple of 8. */
  halbuild_format format;
  uint32_t width, height, depth; /* An extent that the image lacks is 1. */
  uint32_t row_texels;           /* From one row of the first level to the next. */
  uint32_t levels;
  halbuild_sampler sampler; /* Only a combined image sampler, such as a sampler2D, uses it. */
} halbuild_image;

/* An image of one level, with no gaps, and a sampler of all zeros. */
static inline halbuild_image halbuild_image_of(
    const void *texels, halbuild_format format, uint32_t width, uint32_t height, uint32_t depth) {
  halbuild_image image;
  __builtin_memset(&image, 0, sizeof image);
  image.texels = (void *)(uintptr_t)texels;
  image.format = format;
  image.width = image.row_texels = width;
  image.height = height;
  image.depth = depth;
  image.levels = 1;
  return image;
}

/* A kernel finds its images' descriptors in the words after its push constants. The two functions
 * below write them. Each returns the word after its last, or NULL if it was given NULL or its
 * argument does not suit. `formats` has a bit for each format that the binding takes. */
static inline uint32_t *halbuild_describe_image(
    uint32_t *words, const halbuild_image *image, uint64_t formats, int with_format) {
  static const uint32_t table[][${format_words}] = {
${table}
  };
  const uint32_t format = (uint32_t)image->format;
  if (!words || format > 63 || !(formats >> format & 1) || !image->width || !image->height ||
      !image->depth || !image->levels || image->row_texels < image->width)
    return NULL;
  if (image->levels > ${most_levels} ||
      (uint64_t)image->row_texels * image->height > ${most_texels}u / image->depth)
    return NULL;
  *words++ = image->width;
  *words++ = image->height;
  *words++ = image->depth;
  *words++ = image->row_texels;
  *words++ = image->levels;
  if (!with_format) return words;
  __builtin_memcpy(words, table[format - 1], sizeof *table);
  return words + ${format_words};
}

static inline uint32_t *halbuild_describe_sampler(uint32_t *words, const halbuild_sampler *sampler) {
  int axis;
  if (!words) return NULL;
  *words++ = (uint32_t)sampler->filter;
  *words++ = (uint32_t)sampler->mip_filter;
  for (axis = 0; axis < 3; ++axis) *words++ = (uint32_t)sampler->address[axis];
  *words++ = (uint32_t)sampler->border;
  *words++ = (uint32_t)sampler->unnormalized;
  *words++ = 0; /* These two are for CUDA. */
  *words++ = 0;
  return words;
}

#endif
