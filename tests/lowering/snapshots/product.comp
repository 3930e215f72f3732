#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 32) in;
layout(binding = 0) buffer Data { f16vec2 data[]; };
shared f16vec2 tile[32];

void main() {
    tile[gl_LocalInvocationIndex] = data[gl_LocalInvocationIndex];
    barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA> a;
    coopMatLoad(a, tile, 0, 4, gl_CooperativeMatrixLayoutColumnMajor);
    coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseB> b =
        coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseB>(2);
    coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> c =
        coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>(1);
    coopMatStore(coopMatMulAdd(a, b, c), data, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
}
