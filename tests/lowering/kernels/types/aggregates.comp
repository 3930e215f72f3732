#version 460
// Structs and arrays as values: copied, compared, passed, returned and indexed at run time.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 32) in;
#include "harness.glsl"

struct Leaf { uint8_t tag; bool flag; vec3 position; int64_t total; };
struct Tree { Leaf leaves[3]; mat2 turn; uint grid[2][3]; };

const Leaf TABLE[] = {
    Leaf(uint8_t(1), true, vec3(1, 2, 3), -5l),
    Leaf(uint8_t(200), false, vec3(-4, 5, 6), 0x123456789l),
};
const int SQUARES[2][4] = {{0, 1, 4, 9}, {16, 25, 36, 49}};
uint history[5] = uint[](5, 4, 3, 2, 1);

Leaf leaf(uint k) { return Leaf(uint8_t(word(k)), word(k) > 1u << 31, quarter4(k).xyz, word(k + 1)); }

void show(Leaf it) {
    same(uvec2(it.tag, it.flag));
    same(it.position);
    same(it.total);
}

uint[3] rotated(uint row[3]) { return uint[](row[1], row[2], row[0]); }

void main() {
    uint i = word(20) % 3, j = word(21) % 2, shared_index = group_word(0) % 3;
    Tree tree = Tree(
        Leaf[](leaf(0), leaf(4), TABLE[j]),
        mat2(quarter4(8)),
        uint[2][3](uint[](word(12), 2, 3), uint[](4, word(13), 6)));
    Tree copy = tree;
    tree.leaves[i].position[j] = 42.0;
    tree.leaves[shared_index].flag = !tree.leaves[i].flag;
    tree.grid[j] = rotated(tree.grid[1 - j]);
    if (j == 0) copy.leaves[i] = tree.leaves[2 - i];
    show(tree.leaves[shared_index]);
    show(copy.leaves[i]);
    show(i == 1 ? TABLE[1] : tree.leaves[0]);
    same(uvec3(tree.grid[j][i], copy.grid[j][i], rotated(copy.grid[0])[i]));
    same(tree.turn[j]);
    same(bvec2(tree.leaves[0] == copy.leaves[0], tree.grid[0] != copy.grid[0]));
    same(SQUARES[j][i + 1]);

    history[i + j] += word(14);
    same(history[word(15) % history.length()]);
}
