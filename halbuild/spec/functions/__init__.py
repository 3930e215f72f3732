"""Reading `functions:`, with every check that needs no compiled kernel.

`reader` unrolls a function's loops and inlines its `calls`, which leaves a flat list of dispatches.
A `scope` says what each name means at one place in that walk, and `weights` finds the constants and
parameters. `slices` and `requirements` work out offsets and bounds; `budget` limits unrolling.
"""
