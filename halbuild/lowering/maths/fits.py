"""Polynomials P, each with its constant term first.

Each minimises the largest relative error of the formula above it. It was fitted by Lawson's
reweighted least squares on 4,000 Chebyshev nodes, against NumPy's long double. The coefficients
were rounded to floats from the lowest up, and after each rounding the rest were fitted again.
The errors are those of the fit alone, in units of 2⁻²⁴.
"""

# 2ʳ = 1 + r·P(r) for |r| <= 1/2; error 0.05
EXP2 = (0.6931472, 0.24022648, 0.0555036, 0.009618506, 0.0013390806, 0.00015326461)

# eʳ - 1 = r + r²·P(r) for |r| <= ln(2)/2; error 0.23
EXP = (0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646)

# ln(1 + f) = f + f²·P(f) for √½ <= 1 + f <= √2; error 0.51
LOG = (
    *(-0.4999999, 0.33333948, -0.25001782, 0.19962151),
    *(-0.16570109, 0.14916925, -0.1430936, 0.087394305),
)

# sinh x = x + x³·P(x²) for |x| <= 1; error 0.40
SINH = (0.16666716, 0.008330273, 0.00020372945)

# tanh x = x + x³·P(x²) for |x| <= 0.6; error 1.40
TANH = (-0.33332598, 0.13313127, -0.05221223, 0.0156132)

# sin r = r + r³·P(r²) for |r| <= π/4 + 0.004; error 0.07
SIN = (-0.16666654, 0.008332106, -0.00019507846)

# cos r = 1 + r²·P(r²) for |r| <= π/4 + 0.004; error below 0.01
COS = (-0.5, 0.041666646, -0.0013887305, 2.4431421e-05)

# asin x = x + x³·P(x²) for |x| <= 1/2; error 0.08
ASIN = (0.16666752, 0.074953094, 0.04546915, 0.024184778, 0.042158306)

# atan x = x + x³·P(x²) for |x| <= 1; error 0.28
ATAN = (
    *(-0.33333153, 0.19993769, -0.14211024, 0.10665893),
    *(-0.075519934, 0.043209426, -0.01636652, 0.0029203598),
)
