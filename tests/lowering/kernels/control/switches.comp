#version 460
// Fall-through, shared labels, a default in the middle, and jumps out of a switch in a loop.
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 36) in;
#include "harness.glsl"

uint classify(int selector) {
    uint trail = 0;
    switch (selector) {
    case -2: trail += 1;
    case 0:
    case 5: trail += 10; break;
    case 1: return 777;
    case 2:
        if (word(1) % 2 == 0) break;
        trail += 100;
    default: trail += 1000;
    case 3: trail += 10000;
    }
    return trail;
}

void main() {
    same(classify(int(word(0) % 9) - 2));
    same(classify(int(GROUP)));

    uint sum = 0;
    for (uint i = 0; i < 6; i++) {
        switch (word(i + 2) % 5) {
        case 0: continue;
        case 1:
            for (uint j = 0; j < 4; j++) {
                if (j == word(i) % 4) break;
                sum += j;
            }
        case 2:
            switch (i) {
            case 1: sum ^= 0xFF; break;
            case 4: continue;
            }
            sum *= 3;
            break;
        }
        sum += i;
    }
    same(sum);

    switch (word(9)) {
    default: sum++;
    }
    switch (word(10)) {
    case 0x80000000u: sum = 1; break;
    case 0xFFFFFFFFu: sum = 2;
    }
    same(sum);
}
