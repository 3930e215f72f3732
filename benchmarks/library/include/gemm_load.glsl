layout(binding = 1) readonly buffer B4 { B_VEC4 b4[]; };

const uint PITCH = BK / 2 + 1;
shared FLOAT_VEC2 tile_a[BM * PITCH];
shared FLOAT_VEC2 tile_b[BN * PITCH];

void load_a(uint start, uint row, uint k, uint k_end, uint slot) {
    [[unroll]] for (uint part = 0; part < LOAD_WIDTH; part += 4) {
        vec4 v = vec4(0);
        if (ALIGNED || (row < p.m && k + part < k_end)) {
            const uint i = start + row * p.a_stride + k + part;
            v = decode(i / BLOCK_SIZE, i % BLOCK_SIZE);
            if (!ALIGNED) v = mix(vec4(0), v, lessThan(k + part + uvec4(0, 1, 2, 3), uvec4(k_end)));
        }
        tile_a[slot + part / 2] = FLOAT_VEC2(v.xy);
        tile_a[slot + part / 2 + 1] = FLOAT_VEC2(v.zw);
    }
}

void load_b(uint column, bool inside, uint k, uint k_end, uint slot) {
    const uint i = COLUMN_START(column, p.b_stride, p.b_batch) + k;
    if (ALIGNED) {
        const B_VEC4 v = b4[i / 4];
        tile_b[slot] = FLOAT_VEC2(v.xy);
        tile_b[slot + 1] = FLOAT_VEC2(v.zw);
    } else if (inside && k + 3 < k_end) {
        tile_b[slot] = FLOAT_VEC2(b[i], b[i + 1]);
        tile_b[slot + 1] = FLOAT_VEC2(b[i + 2], b[i + 3]);
    } else {
        [[unroll]] for (uint e = 0; e < 4; e++) {
            tile_b[slot + e / 2][e % 2] = inside && k + e < k_end ? FLOAT_TYPE(b[i + e]) : FLOAT_TYPE(0);
        }
    }
}
