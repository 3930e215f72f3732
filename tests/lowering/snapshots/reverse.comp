#version 450
layout(local_size_x = 16) in;
layout(binding = 0) restrict buffer Words { uint words[]; };
shared uint tile[16];

void main() {
  uint i = gl_LocalInvocationIndex;
  tile[i] = words[i];
  barrier();
  words[i] = tile[15 - i];
}
