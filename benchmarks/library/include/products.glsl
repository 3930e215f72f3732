ACC_TYPE multiply_add(FLOAT_VEC2 x, FLOAT_VEC2 y, ACC_TYPE sum) {
#ifdef PAIRED
    return sum + ACC_TYPE(dot(x, y));
#else
    return fma(ACC_TYPE(x.x), ACC_TYPE(y.x), fma(ACC_TYPE(x.y), ACC_TYPE(y.y), sum));
#endif
}
