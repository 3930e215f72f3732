#version 460
// Ballots and broadcasts, among all invocations and among some. The last subgroup is partial.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 79) in;
#include "harness.glsl"

void count() {
    uvec4 ballot = subgroupBallot(word(0) % 3 == 0);
    same(ballot);
    same(subgroupBallotBitCount(ballot));
    same(uvec2(subgroupBallotInclusiveBitCount(ballot), subgroupBallotExclusiveBitCount(ballot)));
    same(subgroupInverseBallot(ballot ^ 0x55u));
    same(subgroupBallotBitExtract(ballot, word(1) % gl_SubgroupSize));
    if ((ballot.x | ballot.y) != 0) same(uvec2(subgroupBallotFindLSB(ballot), subgroupBallotFindMSB(ballot)));
    same(subgroupBroadcastFirst(word(2)));
    same(subgroupBroadcastFirst(dvec2(real(3), real(4))));
}

void main() {
    count();
    same(subgroupBroadcast(quarter4(5), 2));
    same(subgroupBroadcast(word(9), GROUP));
    // Bits beyond the subgroup do not count.
    same(subgroupBallotBitCount(uvec4(word(10), ~0u, 1, 2)));
    if (word(11) % 3 != 0) count();
}
