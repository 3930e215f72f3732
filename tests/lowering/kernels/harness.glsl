// Inputs and checks for the differential kernels; ../differential.py is the other half.
// Include this after the workgroup size. A kernel logs values with same(), near() and roughly(),
// and each device's log is compared with the reference's, line by line.

#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_scalar_block_layout : require

#define WORDS 0    // read-only: random bits, with the edge cases of every integer type
#define LOG 1
#define SCRATCH 2  // random bits, compared after the dispatch
#define NUMBERS 3  // read-only: floats so short that a few sums and products are exact
#define UNIFORMS 4 // the same, as a uniform buffer

layout(binding = WORDS) readonly buffer Words { uint words[]; };
layout(binding = LOG) writeonly buffer Log { uint entries[]; };

#define LOCAL_COUNT (gl_WorkGroupSize.x * gl_WorkGroupSize.y * gl_WorkGroupSize.z)
#define LOCAL gl_LocalInvocationIndex
#define GROUP_COUNT (gl_NumWorkGroups.x * gl_NumWorkGroups.y * gl_NumWorkGroups.z)
#define GROUP (gl_WorkGroupID.x + gl_NumWorkGroups.x * (gl_WorkGroupID.y + gl_NumWorkGroups.y * gl_WorkGroupID.z))
#define COUNT (GROUP_COUNT * LOCAL_COUNT)
#define ID (GROUP * LOCAL_COUNT + LOCAL)

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

// This invocation's k-th input, for k < 32.
uint word(uint k) { return words[k * 1021 + ID]; }
uvec4 word4(uint k) { return uvec4(word(k), word(k + 1), word(k + 2), word(k + 3)); }
// In [-4, 4).
float real(uint k) { return float(int(word(k) * 2654435761u + ID * 40503u) >> 8) / 2097152.0; }
vec4 real4(uint k) { return vec4(real(k), real(k + 1), real(k + 2), real(k + 3)); }
// A multiple of 1/4 in [-4, 4): the product of two is exact even in half precision.
float quarter(uint k) { return float(int(word(k) * 2654435761u) >> 27) / 4.0; }
vec4 quarter4(uint k) { return vec4(quarter(k), quarter(k + 1), quarter(k + 2), quarter(k + 3)); }
// An input that the whole workgroup shares.
uint group_word(uint k) { return words[40000 + 32 * GROUP + k]; }

// A tag is line << 8 | precision << 4 | type.
#define same(x) record(uint(__LINE__ << 8), x)
#define near(x) record(uint(__LINE__ << 8 | 16), x)
#define roughly(x) record(uint(__LINE__ << 8 | 32), x)

uint logged = 0;

void append(uint tag, uint bits) {
    entries[2 * logged * COUNT + ID] = tag;
    entries[(2 * logged + 1) * COUNT + ID] = bits;
    logged++;
}

void record(uint tag, uint x) { append(tag | 1, x); }
void record(uint tag, float16_t x) { append(tag | 2, floatBitsToUint(float(x))); }
void record(uint tag, float x) { append(tag | 3, floatBitsToUint(x)); }
void record(uint tag, double x) {
    uvec2 halves = unpackDouble2x32(x);
    append(tag | 4, halves.x);
    append(tag | 5, halves.y);
}
void record(uint tag, uint64_t x) { record(tag, uint(x)); record(tag, uint(x >> 32)); }
void record(uint tag, int64_t x) { record(tag, uint64_t(x)); }
void record(uint tag, bool x) { record(tag, x ? 1u : 0u); }
void record(uint tag, int x) { record(tag, uint(x)); }
void record(uint tag, int8_t x) { record(tag, int(x)); }
void record(uint tag, int16_t x) { record(tag, int(x)); }
void record(uint tag, uint8_t x) { record(tag, uint(x)); }
void record(uint tag, uint16_t x) { record(tag, uint(x)); }

#define RECORD_PARTS(TWO, THREE, FOUR) \
    void record(uint tag, TWO x) { record(tag, x[0]); record(tag, x[1]); } \
    void record(uint tag, THREE x) { record(tag, x[0]); record(tag, x[1]); record(tag, x[2]); } \
    void record(uint tag, FOUR x) { \
        record(tag, x[0]); record(tag, x[1]); record(tag, x[2]); record(tag, x[3]); \
    }
#define RECORD_VECTORS(V) RECORD_PARTS(V##2, V##3, V##4)
RECORD_VECTORS(bvec)
RECORD_VECTORS(i8vec) RECORD_VECTORS(i16vec) RECORD_VECTORS(ivec) RECORD_VECTORS(i64vec)
RECORD_VECTORS(u8vec) RECORD_VECTORS(u16vec) RECORD_VECTORS(uvec) RECORD_VECTORS(u64vec)
RECORD_VECTORS(f16vec) RECORD_VECTORS(vec) RECORD_VECTORS(dvec)
RECORD_VECTORS(f16mat) RECORD_VECTORS(mat) RECORD_VECTORS(dmat)
RECORD_PARTS(mat2x3, mat3x2, mat4x3)
