#version 450
#include "types.glsl"
#include "weights.glsl"
#include "decode.glsl"
#include "attention_head.glsl"
#include "reduce.glsl"
#include "softcap.glsl"

vec4 load(uint i) { return decode(i / BLOCK_SIZE, i % BLOCK_SIZE); }

void main() {
    load_table();
    const uint t = gl_LocalInvocationID.x, head = gl_WorkGroupID.y;
    const uint keys_start = head / p.group * p.keys * HEAD;
    [[unroll]] for (uint r = 0; r < QUERIES; r++) {
        const uint query = min(gl_WorkGroupID.x * QUERIES + r, p.queries - 1);
        const uint row = (head * p.queries + query) * HEAD / 4;
        float peak = -1e30, total = 0.0;
        vec4 mixed[HEAD / 4];
        [[unroll]] for (uint e = 0; e < HEAD / 4; e++) mixed[e] = vec4(0);
        for (uint key = t; key < p.keys; key += THREADS) {
            ACC_TYPE sum = ACC_TYPE(0);
            [[unroll]] for (uint e = 0; e < HEAD / 4; e++) {
                sum += ACC_TYPE(dot(q[row + e], load(keys_start + key * HEAD + 4 * e)));
            }
            float score = float(sum) * p.scale * $gain;
            score = softcap(score, p.softcap);
            if (MASKED) score += slope(head) * float(mask[query * p.keys + key]);
            const float fade = exp(peak - max(peak, score));
            peak = max(peak, score);
            const float weight = exp(score - peak);
            total = total * fade + weight;
            [[unroll]] for (uint e = 0; e < HEAD / 4; e++) {
                mixed[e] = mixed[e] * fade + weight * load(p.values_start + keys_start + key * HEAD + 4 * e);
            }
        }
        const float fade = exp(peak - workgroup_max(peak));
        total = workgroup_sum(total * fade);
        [[unroll]] for (uint e = 0; e < HEAD / 4; e++) {
            const vec4 own = mixed[e] * fade / total;
            const vec4 all = vec4(workgroup_sum(own.x), workgroup_sum(own.y), workgroup_sum(own.z), workgroup_sum(own.w));
            if (t == 0) d[row + e] = all;
        }
    }
}
