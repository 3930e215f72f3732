#version 460
// Which invocations are together: in nested branches, loops and calls, and after each.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require
layout(local_size_x = 77) in;
#include "harness.glsl"

uint together() { uvec4 here = subgroupBallot(true); return here.x + 3 * here.y; }

uint leave_early(uint x) {
    if (x % 3 == 0) return together();
    return ~together();
}

void main() {
    if (word(0) % 2 == 0) {
        same(together());
        if (word(1) % 3 == 0) same(subgroupAdd(word(2)));
        same(together());
    } else {
        same(subgroupExclusiveAdd(1u));
    }
    same(together());

    for (uint i = 0; i < word(3) % 5; i++) {
        same(together());
        if (word(4 + i) % 4 == 0) continue;
        same(subgroupMax(word(9) + i));
        if (word(10 + i) % 4 == 0) break;
    }
    same(together());
    same(leave_early(word(15)));
    same(together());

    // Serve one distinct key at a time.
    uint key = word(16) % 4, peers = 0;
    for (bool served = false; !served;) {
        served = key == subgroupBroadcastFirst(key);
        if (served) peers = subgroupAdd(1u);
    }
    same(peers);

    // This exit is uniform in a subgroup, but not in the workgroup.
    uint rounds = 0;
    for (uint rest = word(17) >> (LOCAL / 4); subgroupAny(rest != 0); rest >>= 3) rounds++;
    same(rounds);

    if (word(18) % 3 == 0) return;
    same(together());
}
