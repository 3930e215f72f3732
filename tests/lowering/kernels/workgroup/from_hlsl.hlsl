// HLSL's buffers, matrices and intrinsics, in a log of the kind that harness.glsl writes.

[[vk::binding(0)]] ByteAddressBuffer words;
[[vk::binding(1)]] RWStructuredBuffer<uint> entries;
[[vk::binding(2)]] RWByteAddressBuffer scratch;
[[vk::binding(3)]] StructuredBuffer<float4> numbers;
[[vk::binding(4)]] cbuffer Scene { float3x4 turn; row_major float2x2 shear; float gains[3]; };

groupshared uint cells[24];
groupshared uint total;
static uint id, logged = 0;

void record(uint tag, uint bits) {
    entries[2 * logged * 72 + id] = tag;
    entries[(2 * logged + 1) * 72 + id] = bits;
    logged++;
}
#define same(x) record(__LINE__ << 8 | 3, asuint(float(x)))

[numthreads(6, 4, 1)]
void main(uint3 group : SV_GroupID, uint local : SV_GroupIndex, uint3 at : SV_DispatchThreadID) {
    id = group.x * 24 + local;
    uint2 pair = words.Load2(8 * id);
    float4 v = numbers[id];
    same(mul(turn, v)[pair.x % 3]);
    same(mul(v.xy, shear).y * gains[at.y % 3]);
    same(lerp(v.x, v.y, 0.25) + saturate(v.z) + mad(v.x, v.y, v.w));
    same(countbits(pair.x) + firstbithigh(pair.y | 1));
    same(f16tof32(f32tof16(v.x)));

    cells[local] = pair.x % 1000;
    if (local == 0) total = 0;
    GroupMemoryBarrierWithGroupSync();
    InterlockedAdd(total, cells[23 - local] * at.x);
    scratch.Store2(8 * id, pair.yx);
    GroupMemoryBarrierWithGroupSync();
    same(total);
}
