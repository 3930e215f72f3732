// Every kernel here has an invocation for each pixel. In memory a pixel is four bytes, RGBA.
layout(local_size_x = TILE, local_size_y = TILE) in;

ivec2 here() { return ivec2(gl_GlobalInvocationID.xy); }

bool outside(ivec2 size) { return any(greaterThanEqual(here(), size)); }

int index(ivec2 at, ivec2 size) { return at.y * size.x + at.x; }

uvec4 channels(uint pixel) { return uvec4(pixel) >> uvec4(0, 8, 16, 24) & 0xFF; }
