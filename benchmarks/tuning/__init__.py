"""How well `halbuild tune` searches: against the exhaustive search, and against Kernel Tuner."""
