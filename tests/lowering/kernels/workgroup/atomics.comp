#version 460
// Integer atomics on buffers and shared memory. What is logged does not depend on their order.
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 45) in;
#include "harness.glsl"
#include "widths.glsl"

layout(binding = SCRATCH) buffer Unsigned { UINT cells[]; };
layout(binding = SCRATCH) buffer Signed { INT signed_cells[]; };
shared UINT tickets, holders[45], bins[4];
shared INT least;

void main() {
    UINT value = bits(0);
    uint bin = word(1) % 5;
    atomicAdd(cells[0], value);
    atomicAdd(cells[1], UINT(1));
    atomicAdd(cells[10 + bin], value);
    atomicMin(cells[20 + bin], value | UINT(64));
    atomicMax(cells[30 + bin], value >> 1);
    atomicMin(signed_cells[40 + bin], INT(value));
    atomicMax(signed_cells[50 + bin], INT(value));
    atomicXor(cells[60 + bin], value);
    if (word(2) % 16 == 0) atomicAnd(cells[70 + bin], value);
    if (word(2) % 16 == 1) atomicOr(cells[80 + bin], value);

    // A loop that retries until it wins.
    UINT seen = UINT(0), expected;
    do {
        expected = seen;
        seen = atomicCompSwap(cells[90 + bin], expected, expected + value);
    } while (seen != expected);

    // Each invocation has this cell to itself.
    uint own = 100 + ID;
    same(atomicExchange(cells[own], value));
    same(atomicAdd(cells[own], UINT(5)));
    same(atomicCompSwap(cells[own], value + UINT(bin + 3), UINT(77)));
    same(atomicLoad(cells[own], gl_ScopeWorkgroup, 0, 0));
    if (bin == 0) atomicStore(cells[own], ~value, gl_ScopeWorkgroup, 0, 0);

    if (LOCAL < 4) bins[LOCAL] = tickets = UINT(0);
    if (LOCAL == 0) least = INT(0);
    holders[LOCAL] = UINT(0);
    barrier();
    atomicAdd(holders[uint(atomicAdd(tickets, UINT(1)))], UINT(1));
    if (bin < 4) atomicXor(bins[bin], value);
    atomicMin(least, INT(value) >> 3);
    barrier();
    same(UVEC(3)(tickets, holders[LOCAL], bins[LOCAL % 4]));
    same(least);
}
