// The version, the extensions and the workgroup size come from the preamble.
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
layout(push_constant) uniform Push { uint other; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  y[i] = uint((WORD(x[i]) + WORD(other)) / 2);
}
