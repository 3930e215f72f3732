// Coordinates for the images of ../image_inputs.py. Include this after harness.glsl.

const int SIZE1 = 300;
const ivec2 SIZE2 = ivec2(37, 21);
const ivec3 SIZE3 = ivec3(11, 6, 5);

uint mixed(uint k) { return (word(k) + ID) * 2654435761u >> 8; }

// Any texel.
int any1(uint k) { return int(mixed(k) % uint(SIZE1)); }
ivec2 any2(uint k) { return ivec2(uvec2(mixed(k), mixed(k + 1)) % uvec2(SIZE2)); }
ivec3 any3(uint k) { return ivec3(uvec3(mixed(k), mixed(k + 1), mixed(k + 2)) % uvec3(SIZE3)); }

// A texel that no other invocation has.
#define OWN1 int(ID)
#define OWN2 ivec2(ID % 37u, ID / 37u)
#define OWN3 ivec3(ID % 11u, ID / 11u % 6u, ID / 66u)

// A place in texels, up to a whole image beyond either edge. It is a quarter from any texel's edge.
float place(uint k, int size) { return float(int(mixed(k) % uint(6 * size)) - 2 * size) / 2.0 + 0.25; }
float at1(uint k) { return place(k, SIZE1) / float(SIZE1); }
vec2 at2(uint k, ivec2 size) { return vec2(place(k, size.x), place(k + 1, size.y)) / vec2(size); }
vec2 at2(uint k) { return at2(k, SIZE2); }
vec3 at3(uint k) { return vec3(at2(k, SIZE3.xy), place(k + 2, SIZE3.z) / float(SIZE3.z)); }
