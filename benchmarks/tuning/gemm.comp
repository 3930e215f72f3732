// C = A B for square matrices. A workgroup of WX by WY invocations computes one tile of C, and each
// invocation TN by TM of its elements. They go through A and B in steps of BK, in shared memory.
#version 460
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(constant_id = 0) const uint WX = 16;
layout(constant_id = 1) const uint WY = 16;
layout(constant_id = 2) const uint TN = 1;
layout(constant_id = 3) const uint TM = 1;
const uint BN = WX * TN, BM = WY * TM;

layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Push { uint n; };

shared float left[BM * BK], right[BK * BN];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint top = gl_WorkGroupID.y * BM, side = gl_WorkGroupID.x * BN;
    float sums[TM * TN];
    [[unroll]] for (uint i = 0; i < TM * TN; ++i) sums[i] = 0;
    for (uint start = 0; start < n; start += BK) {
        for (uint i = gl_LocalInvocationIndex; i < BM * BK; i += WX * WY) {
            uint row = top + i / BK, k = start + i % BK;
            left[i] = row < n && k < n ? a[row * n + k] : 0;
        }
        for (uint i = gl_LocalInvocationIndex; i < BK * BN; i += WX * WY) {
            uint k = start + i / BN, column = side + i % BN;
            right[i] = k < n && column < n ? b[k * n + column] : 0;
        }
        barrier();
        for (uint k = 0; k < BK; ++k)
            [[unroll]] for (uint i = 0; i < TM; ++i)
                [[unroll]] for (uint j = 0; j < TN; ++j)
                    sums[i * TN + j] += left[(y + i * WY) * BK + k] * right[k * BN + x + j * WX];
        barrier();
    }
    [[unroll]] for (uint i = 0; i < TM; ++i)
        [[unroll]] for (uint j = 0; j < TN; ++j) {
            uint row = top + y + i * WY, column = side + x + j * WX;
            if (row < n && column < n) c[row * n + column] = sums[i * TN + j];
        }
}
