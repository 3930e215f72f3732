layout(local_size_x = 128) in;
const uint THREADS = 128;
layout(constant_id = 1) const uint QUERIES = 4;
layout(constant_id = 2) const uint HEAD = 64;
layout(constant_id = 3) const bool MASKED = true;

layout(binding = 1) readonly buffer Q { vec4 q[]; };
layout(binding = 2) readonly buffer Mask { float16_t mask[]; };
layout(binding = 3) writeonly buffer D { vec4 d[]; };

layout(push_constant) uniform Push {
    uint queries, keys, heads, group, values_start;
    float scale, softcap, max_bias;
} p;

float slope(uint head) { return p.max_bias > 0.0 ? exp2(-p.max_bias * float(head + 1) / float(p.heads)) : 1.0; }
