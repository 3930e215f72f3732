"""Calling a user's `file.py:function` in a worker, with all that it reads as the task's inputs.

`function` is the way in. `imports` loads the user's modules, and `reads` watches the files that
they open.
"""
