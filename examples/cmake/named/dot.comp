#version 450
#extension GL_EXT_integer_dot_product : require

layout(local_size_x = WIDTH) in;
layout(binding = 0) readonly buffer X { int x[]; };
layout(binding = 1) buffer Y { int y[]; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  y[i] = dotPacked4x8EXT(x[i], y[i]);
}
