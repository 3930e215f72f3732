// Counts how often each workgroup runs.
#version 450
layout(local_size_x = 2, local_size_y = 3, local_size_z = 4) in;
layout(binding = 0) buffer Visits { uint visits[]; };

void main() {
    uvec3 id = gl_WorkGroupID, count = gl_NumWorkGroups;
    if (gl_LocalInvocationIndex == 0) atomicAdd(visits[(id.z * count.y + id.y) * count.x + id.x], 1);
}
