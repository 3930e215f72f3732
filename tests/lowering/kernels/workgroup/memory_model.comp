#version 460
// The Vulkan memory model's barriers and atomics, and shared memory that starts as zeros.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_null_initializer : require
layout(local_size_x = 40) in;
#include "harness.glsl"

#pragma use_vulkan_memory_model

layout(binding = SCRATCH) workgroupcoherent buffer Scratch { uint scratch[]; };
shared uint counts[7] = {};

void main() {
    const int STORAGE = gl_StorageSemanticsShared | gl_StorageSemanticsBuffer;
    scratch[ID] = word(0);
    atomicAdd(counts[word(1) % 7], 1, gl_ScopeWorkgroup, STORAGE, gl_SemanticsAcquireRelease);
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, STORAGE, gl_SemanticsAcquireRelease);
    same(atomicLoad(counts[LOCAL % 7], gl_ScopeWorkgroup, STORAGE, gl_SemanticsAcquire));
    same(scratch[ID - LOCAL + word(2) % LOCAL_COUNT]);
}
