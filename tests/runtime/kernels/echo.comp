// Writes out push constants of every shape.
#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(local_size_x = 1) in;
layout(binding = 0) writeonly buffer Out { double values[]; };

struct Tile { uint width; float scale; };
layout(push_constant) uniform Push {
    int offset;
    bool flag;
    vec3 colour;
    mat2 turn;
    double fine;
    int64_t large;
    Tile tiles[2];
};

void main() {
    double all[] = {
        offset, flag ? 1 : 0, colour.x, colour.y, colour.z, turn[0][1], turn[1][0], fine,
        double(large), tiles[1].width, tiles[1].scale
    };
    for (int i = 0; i < all.length(); i++) values[i] = all[i];
}
