// T is the type of the elements in memory, and A the type that they are computed in. Keeping the
// two apart lets a 16-bit kernel run on devices that can store such numbers but not add them.
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require

#ifndef T
#define T float
#endif
#ifndef A
#define A float
#endif
