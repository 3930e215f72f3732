// Reads what other workgroups wrote in the dispatch before, so a missing barrier shows.
#version 450
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };
layout(push_constant) uniform Push { uint step; };

void main() {
    uint i = gl_GlobalInvocationID.x, n = gl_NumWorkGroups.x * 32;
    target[i] = source[(i + step) % n] + 1;
}
