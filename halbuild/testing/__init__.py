"""Running a user's test case on one variant, in a worker.

`case` is what the user's function is given, and `running` calls that function. `differences` finds
the worst element of two arrays, for `assertions` and `agreement`. `devices` says which device and
driver a result holds for.
"""

from halbuild.testing.case import Case

__all__ = ["Case"]
