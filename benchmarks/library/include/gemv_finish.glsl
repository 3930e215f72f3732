#ifndef ONE_SUBGROUP
shared float partial[COLUMNS][ROWS][THREADS];
#endif

void finish(inout float sums[COLUMNS][ROWS], uint start, uint first_row, uint rows) {
    const uint t = gl_LocalInvocationID.x;
    [[unroll]] for (uint c = 0; c < COLUMNS; c++) {
        [[unroll]] for (uint r = 0; r < rows; r++) {
#if defined(ONE_SUBGROUP)
            sums[c][r] = subgroupAdd(sums[c][r]);
#elif defined(SUBGROUP_ADD)
            partial[c][r][gl_SubgroupID] = subgroupAdd(sums[c][r]);
            barrier();
            sums[c][r] = 0.0;
            for (uint s = 0; s < gl_NumSubgroups; s++) sums[c][r] += partial[c][r][s];
#else
            partial[c][r][t] = sums[c][r];
            barrier();
            [[unroll]] for (uint s = THREADS / 2; s > 0; s >>= 1) {
                if (t < s) partial[c][r][t] += partial[c][r][t + s];
                barrier();
            }
            sums[c][r] = partial[c][r][0];
#endif
            if (t == 0) {
                const uint i = start + c * p.d_batch + first_row + r;
                if ((p.fused & 1) != 0) sums[c][r] += float(bias[i]);
                if ((p.fused & 2) != 0) sums[c][r] *= float(gate[i]);
                d[i] = D_TYPE(sums[c][r]);
            }
        }
    }
}
