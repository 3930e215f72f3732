shared float scanned[2][THREADS];

float workgroup_scan(float own) {
    const uint t = gl_LocalInvocationID.x;
    uint side = 0;
    scanned[0][t] = own;
    barrier();
    for (uint step = 1; step < THREADS; step *= 2) {
        scanned[1 - side][t] = scanned[side][t] + (t >= step ? scanned[side][t - step] : 0.0);
        side = 1 - side;
        barrier();
    }
    return scanned[side][t];
}
