layout(binding = 4) readonly buffer Bias { D_TYPE bias[]; };
layout(binding = 5) readonly buffer Residual { D_TYPE residual[]; };

void store(uint row, uint column, uint column_count, uint split, float value) {
    if (row < p.m && gl_WorkGroupID.y * BN + column < column_count) {
        const uint i = COLUMN_START(column, p.d_stride, p.d_batch) + row;
        if (split == 0 && (p.fused & 1) != 0) value += float(bias[row]);
        if (split == 0 && (p.fused & 2) != 0) value += float(residual[i]);
        if ((p.fused & 4) != 0) value *= 1.0 / (1.0 + exp(-value));
#ifdef ACC_MAX
        value = clamp(value, -float(ACC_MAX), float(ACC_MAX));
#endif
        d[split * p.d_batch * gl_NumWorkGroups.z + i] = D_TYPE(value);
    }
}
