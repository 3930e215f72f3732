#ifndef HALBUILD_VARIANTS_1
#define HALBUILD_VARIANTS_1

/* A module's functions from its embedded source, for the drivers that all modules share. */
typedef struct halbuild_embedded {
  const halbuild_export *(*find)(const char *);
  const char *(*lacks)(const halbuild_variant *, const halbuild_device *);
  uint32_t (*subgroup_size)(const halbuild_variant *, const halbuild_device *);
} halbuild_embedded;

/* The first variant of a kernel that the device can run. Without one, the message says why. */
static inline const halbuild_variant *halbuild_choose_variant(halbuild_module *self,
                                                              uint32_t ordinal,
                                                              const halbuild_embedded *embedded,
                                                              const halbuild_device *device) {
  const char *name = self->program->kernels[ordinal].name, *lacks = NULL;
  const halbuild_export *found = embedded->find(name);
  uint32_t i;
  for (i = 0; found && i < found->variant_count; ++i) {
    const halbuild_variant *variant = &found->variants[i];
    if (strcmp(variant->device, device->kind)) continue;
    if ((lacks = embedded->lacks(variant, device)) != NULL) continue;
    memcpy(self->kernels[ordinal].workgroup_size, variant->workgroup_size,
           sizeof variant->workgroup_size);
    return variant;
  }
  if (lacks)
    halbuild_fail(self, HALBUILD_ERROR_UNSUPPORTED, "'%s' needs what %s lacks: %s", name,
                  device->name, lacks);
  else
    halbuild_fail(self, HALBUILD_ERROR_UNSUPPORTED, "'%s' is not built for %s", name, device->kind);
  return NULL;
}

#endif
