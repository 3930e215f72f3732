layout(push_constant) uniform Push { uint columns, rows, a_stride, d_stride; float alpha, beta; } p;

layout(binding = 0) readonly buffer A { A_TYPE a[]; };
layout(binding = 1) writeonly buffer D { D_TYPE d[]; };

layout(local_size_x = 128) in;
const uint THREADS = 128;
