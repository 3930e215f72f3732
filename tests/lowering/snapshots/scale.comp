#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Y { float y[]; };
layout(push_constant) uniform Push { uint n; float gain; };

float scaled(float x) {
  return x * gain;
}

void main() {
  uint i = gl_GlobalInvocationID.x;
  if (i < n)
    y[i] = scaled(y[i]) + 0.1;
}
