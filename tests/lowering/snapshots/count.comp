#version 450
#extension GL_KHR_shader_subgroup_clustered : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer Counts { uint total; } counts;

void main() {
  uint left = gl_LocalInvocationIndex;
  while (left > 2)
    left -= 3;
  atomicMax(counts.total, subgroupClusteredAdd(left, 2));
}
