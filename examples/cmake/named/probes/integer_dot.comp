#version 450
#extension GL_EXT_integer_dot_product : require

void main() {}
