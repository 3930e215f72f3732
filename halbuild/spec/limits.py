"""How large a spec may be. Each limit is checked before the work that it bounds."""

from halbuild.model import spec_data

FILE_BYTES = 16 * 2**20
INCLUDE_DEPTH = 32
NESTING = spec_data.NESTING
ALIASED_NODES = 2_000_000
AXIS_VALUES = 100_000
ALL_AXIS_VALUES = 1_000_000
AXES = 32
"""The axes of one executable, and the length of a chain of axes that use one another."""
VARIANTS = 1_000_000
"""Combinations times targets, before any is excluded."""
FILLED_LENGTH = 16_384
RANK = 32
UNROLLED_STEPS = 100_000
"""The calls and the turns of loops in all functions, and the dispatches in those."""
CALL_DEPTH = 32
"""Calls and loops within one another."""
TUNINGS = 1_000
CANDIDATES = 100_000
"""Those of one tuned name, before `require` rules any out."""
ALL_CANDIDATES = 1_000_000
TUNED_BYTES = 4 * 2**20
TUNED_SIZES = 64
