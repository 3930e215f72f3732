"""Seeded functions over the kernels in kernels/, whose results are exact on every device."""

import random

_LENGTHS = (
    *("n", "m", "7", "n * m", "n + 3", "ceil_div(n, 3)", "max(n, m) * 5"),
    *("(n + k) % 5", "n - m + 2", "n * 100 // m"),
)
_ROW = "4 * n"
"""A row of so many words starts where every device that the tests use can bind it."""
_STEPS = "1", "-3", "s", "k", "s * n - m", "s // 2", "s % -7", "min(s, n)", "k < n", "100 // k"
_CONSTANTS = "short", "long", "again", "table"


def random_function(seed):
    return _Writer(random.Random(seed)).function()


def _tensor(*shape, **keys):
    return {"dtype": "u32", "shape": list(shape), **keys}


class _Writer:
    def __init__(self, rng):
        self.rng = rng
        self.readable = ["x", "w", "k", *_CONSTANTS]
        self.lengths = {}
        """That of each tensor that may be written."""
        self.dispatches = []

    def function(self):
        rng = self.rng
        transients = {f"t{i}": self._declare(f"t{i}") for i in range(rng.randrange(5))}
        outputs = {f"y{i}": self._declare(f"y{i}") for i in range(rng.randint(1, 2))}
        inouts = {"cache": _tensor(3, _ROW)} if rng.random() < 0.5 else {}
        for part in ("cache[0]", "cache[k % 3]", "cache[k]") if inouts else ():
            self.lengths[part] = _ROW
            self.readable.append(part)
        results = [*outputs]
        for name in [*rng.choices([*self.lengths], k=rng.randint(2, 7)), *results]:
            self._write(name)
        if rng.random() < 0.5:
            outputs["bytes"] = {"dtype": "u8", "shape": ["n"]}
            count = {"export": "count", "bindings": ["x", "bytes"], "push": {"n": "n // 2"}}
            self.dispatches.insert(rng.randrange(3), {**count, "workload": "n"})
        return {
            "inputs": {"x": _tensor("n"), "k": "u32", "w": _tensor("m"), "s": "i32"},
            "inouts": inouts,
            "outputs": outputs,
            "transients": transients,
            "require": rng.choice([[], [], ["n != 7 or k < 2"], ["m < 20", "s >= -5"]]),
            "dispatches": self.dispatches,
        }

    def _declare(self, name):
        self.lengths[name] = self.rng.choice(_LENGTHS)
        if zeroed := self.rng.random() < 0.5:
            self.readable.append(name)
        return _tensor(self.lengths[name], zeroed=zeroed)

    def _write(self, name):
        """Every element is written, so what a tensor held counts only if it was readable."""
        rng, length = self.rng, self.lengths[name]
        others = [each for each in self.readable if each.split("[")[0] != name.split("[")[0]]
        first, second = rng.choices(others[-4:] + others, k=2)
        if rng.random() < 0.7:
            push = {"keep": int(name in self.readable), "step": rng.choice(_STEPS)}
            export = rng.choice(["mix", "mix again"])
            dispatch = {"export": export, "bindings": [first, second, name], "workload": length}
        else:
            push = {"shift": [rng.choice(["k", "n", "3"]), "m"]}
            bindings = [rng.choice(["k", "short"]), [first, second], name]
            grid = f"ceil_div({length}, 8)"
            dispatch = {"export": "gather", "bindings": bindings, "workgroups": grid}
        self.dispatches.append({**dispatch, "push": push})
        if name not in self.readable:
            self.readable.append(name)
