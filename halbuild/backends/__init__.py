"""One package for each code generator. `base.Backend` is all that the planner knows of them."""
