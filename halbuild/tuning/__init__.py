"""`halbuild tune`: finding the fastest candidate for each tuned name, on this machine's devices.

    search     which candidates to try next, given the times so far
    trials     builds them in a folder of its own, and has a worker run each step
    steps      in that worker: a candidate's case and its times, and the final among the fastest
    timing     a case that keeps its dispatches, so that they can be timed
    tuner      the loop over all of those
    outcome    what it found, for the tuned file, the table and the report

Builds need none of this. They read the tuned file through `spec/tuning.py`.
"""
