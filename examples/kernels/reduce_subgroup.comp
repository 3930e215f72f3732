// Reduces each row of a matrix with subgroup arithmetic, which needs one barrier where a tree needs
// eight. It works for any subgroup size.
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require

const uint GROUP = 128;
layout(local_size_x = GROUP) in;

layout(binding = 0) readonly buffer Matrix { float matrix[]; };
layout(binding = 1) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Push { uint columns; };

shared float partial[GROUP];

void main() {
    uint row = gl_WorkGroupID.x;

    float value = IDENTITY;
    for (uint column = gl_LocalInvocationID.x; column < columns; column += GROUP) {
        value = OP(value, matrix[row * columns + column]);
    }
    value = SUBGROUP_OP(value);
    if (subgroupElect()) {
        partial[gl_SubgroupID] = value;
    }
    barrier();

    if (gl_SubgroupID == 0) {
        value = IDENTITY;
        for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize) {
            value = OP(value, partial[i]);
        }
        value = SUBGROUP_OP(value);
        if (subgroupElect()) {
            result[row] = value;
        }
    }
}
