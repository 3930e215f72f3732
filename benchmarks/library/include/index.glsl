// Tensors have four dimensions, the first of which is the innermost.
uint flat_invocation() {
    return (gl_GlobalInvocationID.z * 512 + gl_GlobalInvocationID.y) * 512 + gl_GlobalInvocationID.x;
}

uvec4 unflatten(uint i, uvec4 shape) {
    const uint w = i / (shape.x * shape.y * shape.z);
    i -= w * shape.x * shape.y * shape.z;
    const uint z = i / (shape.x * shape.y);
    i -= z * shape.x * shape.y;
    const uint y = i / shape.x;
    return uvec4(i - y * shape.x, y, z, w);
}

uint offset_of(uvec4 at, uvec4 strides) {
    return at.x * strides.x + at.y * strides.y + at.z * strides.z + at.w * strides.w;
}
