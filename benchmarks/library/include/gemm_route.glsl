// For a mixture of experts: gather the columns that are routed to this workgroup's expert.
#ifdef ROUTED
layout(binding = 3) readonly buffer Routes { uint routes[]; };

shared u16vec2 columns[BN];
shared uint ballots[32];

uint gather_columns(uint expert, uint tile) {
    uint found = 0;
#ifdef ROUTED_BY_BALLOT
    for (uint first = 0; first < p.tokens * p.slots; first += gl_WorkGroupSize.x) {
        const uint i = first + gl_LocalInvocationIndex, token = i / p.slots, slot = i % p.slots;
        const bool hit = token < p.tokens && routes[token * p.route_stride + slot] == expert;
        const uvec4 ballot = subgroupBallot(hit);
        ballots[gl_SubgroupID] = subgroupBallotBitCount(ballot);
        barrier();
        uint rank = found + subgroupBallotExclusiveBitCount(ballot);
        for (uint s = 0; s < gl_NumSubgroups; s++) {
            rank += s < gl_SubgroupID ? ballots[s] : 0;
            found += ballots[s];
        }
        barrier();
        if (hit && rank >= tile * BN && rank < (tile + 1) * BN) {
            columns[rank - tile * BN] = u16vec2(slot, token);
        }
    }
#else
    for (uint token = 0; token < p.tokens && found < (tile + 1) * BN; token++) {
        for (uint slot = 0; slot < p.slots && found < (tile + 1) * BN; slot++) {
            if (routes[token * p.route_stride + slot] == expert) {
                if (found >= tile * BN) columns[found - tile * BN] = u16vec2(slot, token);
                found++;
            }
        }
    }
#endif
    barrier();
    return found;
}

#define COLUMN_START(c, stride, batch) (columns[c].y * batch + columns[c].x * stride)
#else
#define COLUMN_START(c, stride, batch) (gl_WorkGroupID.z * batch + (gl_WorkGroupID.y * BN + (c)) * stride)
#endif
