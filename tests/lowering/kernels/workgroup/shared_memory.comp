#version 460
// Shared variables of many types, exchanged across one barrier.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 20) in;
#include "harness.glsl"

struct Cell { uint8_t tag; vec3 position; bool flag; int64_t total; };

shared uint8_t bytes[21];
shared double doubles[20];
shared Cell cells[20];
shared f16vec3 halves[4][5];
shared bool flags[20];
shared mat3x2 wide;
shared uint chosen;

void main() {
    bytes[LOCAL + 1] = uint8_t(word(0));
    doubles[LOCAL] = real(1);
    cells[LOCAL] = Cell(uint8_t(ID), quarter4(2).xyz, word(5) % 2 == 0, -int64_t(word(6)));
    halves[LOCAL % 4][LOCAL / 4] = f16vec3(quarter4(7));
    flags[19 - LOCAL] = word(10) % 3 == 0;
    if (LOCAL < 6) wide[LOCAL / 2][LOCAL % 2] = quarter(11);
    if (LOCAL == 13) chosen = word(12);
    memoryBarrierShared();
    barrier();

    uint other = word(13) % 20;
    same(bytes[other + 1]);
    same(doubles[19 - LOCAL]);
    Cell cell = cells[other];
    same(uvec2(cell.tag, cell.flag));
    same(cell.position);
    same(cells[chosen % 20].total);
    same(halves[other / 5][other % 5]);
    same(flags[other]);
    same(wide);
}
