// Each way has another layout, and leaves another mark.
#version 450
layout(local_size_x = 4) in;
layout(constant_id = 0) const uint PER = 1;
layout(binding = WAY) writeonly buffer Y { uint y[]; };

void main() {
    for (uint i = 0; i < PER; ++i) y[gl_GlobalInvocationID.x * PER + i] = 10 * WAY + PER;
}
