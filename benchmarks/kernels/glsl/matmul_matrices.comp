#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Push { uint n; };

// A workgroup makes 64 by 64 elements, and a subgroup 2 by 2 matrices of SIDE by SIDE at a time.
#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUse##use>
#define TWICE(i) [[unroll]] for (uint i = 0; i < 2; i++)
const uint ACROSS = 32 / SIDE;
const int ROWS = gl_CooperativeMatrixLayoutRowMajor;

void main() {
    for (uint part = gl_SubgroupID; part < ACROSS * ACROSS; part += gl_NumSubgroups) {
        uvec2 at = 64 * gl_WorkGroupID.xy + 2 * SIDE * uvec2(part % ACROSS, part / ACROSS);
        MATRIX(float, Accumulator) sums[2][2];
        TWICE(i) TWICE(j) sums[i][j] = MATRIX(float, Accumulator)(0);
        for (uint k = 0; k < n; k += SIDE) {
            MATRIX(float16_t, A) left[2];
            MATRIX(float16_t, B) right[2];
            TWICE(i) coopMatLoad(left[i], a, (at.y + i * SIDE) * n + k, n, ROWS);
            TWICE(j) coopMatLoad(right[j], b, k * n + at.x + j * SIDE, n, ROWS);
            TWICE(i) TWICE(j) sums[i][j] = coopMatMulAdd(left[i], right[j], sums[i][j]);
        }
        TWICE(i) TWICE(j) coopMatStore(sums[i][j], c, (at.y + i * SIDE) * n + at.x + j * SIDE, n, ROWS);
    }
}
