// Sparse ordinals, a skipped descriptor set, a uniform block, and the length of a buffer.
#version 450
layout(local_size_x = 1) in;
layout(set = 2, binding = 0) writeonly buffer Out { uint results[]; };
layout(set = 0, binding = 7) readonly buffer Items { uint items[]; };
layout(set = 0, binding = 2) uniform Settings { uvec4 settings; };

void main() {
    results[0] = settings.w + (items.length() > 0 ? items[0] : 0);
    results[1] = items.length();
}
