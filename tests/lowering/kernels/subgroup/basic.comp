#version 460
// The built-ins, election, and a barrier within the subgroup.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = X, local_size_y = Y) in;
#include "harness.glsl"

shared uint cells[X * Y];

void main() {
    same(uvec4(gl_SubgroupSize, gl_NumSubgroups, gl_SubgroupID, gl_SubgroupInvocationID));
    uvec4 present = subgroupBallot(true);
    same(present);
    same(uvec4(gl_SubgroupEqMask.xy, gl_SubgroupLtMask.xy));
    same(gl_SubgroupLeMask.xy);
    same(uvec4(gl_SubgroupGtMask.xy, gl_SubgroupGeMask.xy) & present.xyxy);
    same(subgroupElect());
    if (word(0) % 3 == 0) same(subgroupElect());

    cells[LOCAL] = word(1);
    subgroupMemoryBarrierShared();
    subgroupBarrier();
    same(cells[LOCAL - gl_SubgroupInvocationID]);
}
