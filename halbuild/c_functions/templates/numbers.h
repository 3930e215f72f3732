/* The arithmetic of a spec's expressions. It is Python's, but no integer may exceed 64 bits. */
#include <math.h>

/* For what a long function calls thousands of times. Inlining it would make compiling slow. */
#ifdef __GNUC__
#define OUT_OF_LINE static __attribute__((noinline, unused))
#else
#define OUT_OF_LINE static inline
#endif

typedef enum number_kind { POSITIVE, NEGATIVE, REAL, TOO_LARGE, BY_ZERO, UNDEFINED } number_kind;

/* An integer is a sign and a magnitude, so that both int64_t and uint64_t fit. The last three
 * kinds are faults. Like a NaN, a fault passes through arithmetic to whatever takes the value. */
typedef struct number {
  union {
    uint64_t magnitude;
    double real;
  } as;
  number_kind kind;
} number;

static inline number of_kind(number_kind kind, uint64_t magnitude) {
  number made;
  made.as.magnitude = magnitude;
  made.kind = kind == NEGATIVE && !magnitude ? POSITIVE : kind;
  return made;
}

static inline number natural(uint64_t value) { return of_kind(POSITIVE, value); }

static inline number whole(int64_t value) {
  return value < 0 ? of_kind(NEGATIVE, 0 - (uint64_t)value) : natural((uint64_t)value);
}

static inline number real(double value) {
  volatile double rounded = value; /* Python never fuses a product with a sum. */
  number made;
  made.as.real = rounded;
  made.kind = REAL;
  return made;
}

static inline double as_double(number a) {
  if (a.kind == REAL) return a.as.real;
  return a.kind == NEGATIVE ? -(double)a.as.magnitude : (double)a.as.magnitude;
}

static inline int is_fault(number a) { return a.kind > REAL; }
static inline int is_zero(number a) { return a.kind == REAL ? a.as.real == 0 : !a.as.magnitude; }
static inline int are_whole(number a, number b) { return a.kind < REAL && b.kind < REAL; }

#define PASS_FAULTS(a, b) \
  if (is_fault(a) || is_fault(b)) return is_fault(a) ? a : b

static inline number negate(number a) {
  if (a.kind >= REAL) return a.kind == REAL ? real(-a.as.real) : a;
  return of_kind(a.kind == NEGATIVE ? POSITIVE : NEGATIVE, a.as.magnitude);
}

OUT_OF_LINE number add(number a, number b) {
  PASS_FAULTS(a, b);
  if (!are_whole(a, b)) return real(as_double(a) + as_double(b));
  if (a.kind == b.kind)
    return of_kind(a.as.magnitude > UINT64_MAX - b.as.magnitude ? TOO_LARGE : a.kind,
                   a.as.magnitude + b.as.magnitude);
  if (a.as.magnitude > b.as.magnitude) return of_kind(a.kind, a.as.magnitude - b.as.magnitude);
  return of_kind(b.kind, b.as.magnitude - a.as.magnitude);
}

OUT_OF_LINE number subtract(number a, number b) {
  PASS_FAULTS(a, b);
  return are_whole(a, b) ? add(a, negate(b)) : real(as_double(a) - as_double(b));
}

OUT_OF_LINE number multiply(number a, number b) {
  PASS_FAULTS(a, b);
  if (!are_whole(a, b)) return real(as_double(a) * as_double(b));
  if ((a.as.magnitude | b.as.magnitude) >> 32 && a.as.magnitude &&
      b.as.magnitude > UINT64_MAX / a.as.magnitude)
    return of_kind(TOO_LARGE, 0);
  return of_kind(a.kind == b.kind ? POSITIVE : NEGATIVE, a.as.magnitude * b.as.magnitude);
}

/* The result has the sign of `b`. */
OUT_OF_LINE number modulo(number a, number b) {
  double rest, divisor;
  PASS_FAULTS(a, b);
  if (is_zero(b)) return of_kind(BY_ZERO, 0);
  if (are_whole(a, b)) {
    const uint64_t left = a.as.magnitude % b.as.magnitude;
    return of_kind(b.kind, left && a.kind != b.kind ? b.as.magnitude - left : left);
  }
  rest = fmod(as_double(a), divisor = as_double(b));
  if (rest == 0) return real(copysign(0.0, divisor));
  return real((rest < 0) == (divisor < 0) ? rest : rest + divisor);
}

OUT_OF_LINE number floor_divide(number a, number b) {
  double x, y, rest, quotient;
  PASS_FAULTS(a, b);
  if (is_zero(b)) return of_kind(BY_ZERO, 0);
  if (are_whole(a, b)) {
    const uint64_t exact = a.as.magnitude / b.as.magnitude;
    if (a.kind == b.kind) return natural(exact);
    return of_kind(NEGATIVE, exact + (a.as.magnitude % b.as.magnitude != 0));
  }
  x = as_double(a), y = as_double(b), rest = fmod(x, y);
  quotient = (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0));
  if (quotient == 0) return real(copysign(0.0, x / y));
  return real(floor(quotient) + (quotient - floor(quotient) > 0.5)); /* It is nearly whole. */
}

OUT_OF_LINE number divide(number a, number b) {
  if (are_whole(a, b) || is_fault(a) || is_fault(b) || is_zero(b)) return floor_divide(a, b);
  return real(as_double(a) / as_double(b));
}

OUT_OF_LINE number ceil_divide(number a, number b) { return negate(floor_divide(negate(a), b)); }

static inline int is_below(number a, number b) {
  if (!are_whole(a, b)) return as_double(a) < as_double(b);
  if (a.kind != b.kind) return a.kind == NEGATIVE;
  return a.kind == NEGATIVE ? a.as.magnitude > b.as.magnitude : a.as.magnitude < b.as.magnitude;
}

OUT_OF_LINE number minimum(number a, number b) {
  PASS_FAULTS(a, b);
  return is_below(b, a) ? b : a;
}

OUT_OF_LINE number maximum(number a, number b) {
  PASS_FAULTS(a, b);
  return is_below(a, b) ? b : a;
}

static inline number square_root(number a) {
  if (is_fault(a)) return a;
  return as_double(a) < 0 ? of_kind(UNDEFINED, 0) : real(sqrt(as_double(a)));
}

/* A comparison gives 1 or 0. */
OUT_OF_LINE number less(number a, number b) {
  PASS_FAULTS(a, b);
  return whole(is_below(a, b));
}

OUT_OF_LINE number equal(number a, number b) {
  PASS_FAULTS(a, b);
  if (!are_whole(a, b)) return whole(as_double(a) == as_double(b));
  return whole(a.kind == b.kind && a.as.magnitude == b.as.magnitude);
}

static inline number greater(number a, number b) { return less(b, a); }
OUT_OF_LINE number at_most(number a, number b) { return maximum(less(a, b), equal(a, b)); }
static inline number at_least(number a, number b) { return at_most(b, a); }
static inline number unequal(number a, number b) { return subtract(whole(1), equal(a, b)); }

/* These two pass over a fault in `b` if `a` decides, as Python would never have reached it. */
static inline number both(number a, number b) {
  return unequal(is_fault(a) || is_zero(a) ? a : b, whole(0));
}
static inline number either(number a, number b) {
  return unequal(!is_fault(a) && is_zero(a) ? b : a, whole(0));
}

/* The bits of the nearest 16-bit float that has so many of fraction. Fails if it overflows. */
static inline int round_to_16_bits(double value, int fraction_bits, uint64_t *bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits;
  int exponent;
  *bits = copysign(1.0, value) < 0 ? 0x8000 : 0;
  if (value - value != 0) {
    *bits |= infinity | (uint64_t)(value != value) << (fraction_bits - 1);
    return 1;
  }
  frexp(value, &exponent);
  exponent = value == 0 || exponent - 1 + bias < 1 ? 1 : exponent - 1 + bias;
  {
    const double scaled = ldexp(fabs(value), fraction_bits + bias - exponent);
    const double rest = scaled - floor(scaled);
    uint64_t units = (uint64_t)scaled;
    units += (uint64_t)(rest > 0.5 || (rest == 0.5 && units % 2));
    units += (uint64_t)(exponent - 1) << fraction_bits; /* The leading one carries into this. */
    *bits |= units;
    return units < infinity;
  }
}

/* The bits of a number as a scalar of this type and size. Fails if it does not fit. */
static inline int encode(number a, const char *dtype, uint32_t bytes, uint64_t *bits) {
  const uint64_t ones = UINT64_MAX >> (64 - 8 * bytes);
  const int is_bfloat = dtype[1] == 'f';
  if (is_bfloat || (dtype[0] == 'f' && bytes > 1)) { /* An 8-bit float is given as its bits. */
    const double value = as_double(a);
    float single;
    uint32_t word;
    if (bytes == 2) return round_to_16_bits(value, is_bfloat ? 7 : 10, bits);
    memcpy(bits, &value, sizeof value);
    if (bytes == 8) return 1;
    if (value - value == 0 && fabs(value) >= 3.4028235677973366e38) return 0;
    single = (float)value;
    memcpy(&word, &single, sizeof word);
    *bits = word;
    return 1;
  }
  *bits = (a.kind == NEGATIVE ? 0 - a.as.magnitude : a.as.magnitude) & ones;
  if (dtype[0] == 'i') return a.kind < REAL && a.as.magnitude <= ones / 2 + (a.kind == NEGATIVE);
  return a.kind == POSITIVE && a.as.magnitude <= (dtype[0] == 'b' ? 1 : ones);
}

static inline void spell(number a, char text[32]) {
  if (a.kind == REAL) snprintf(text, 32, "%g", a.as.real);
  else
    snprintf(text, 32, "%s%llu", a.kind == NEGATIVE ? "-" : "", (unsigned long long)a.as.magnitude);
}
