"""The subgroup instructions as Vulkan defines them, on a row for each invocation of a dispatch."""

import numpy as np

from halbuild.spirv.enums import BuiltIn, GroupOperation

_FOLDS = {
    "Add": (np.add, 0),
    "Mul": (np.multiply, 1),
    "And": (np.bitwise_and, -1),
    "Or": (np.bitwise_or, 0),
    "Xor": (np.bitwise_xor, 0),
    "Min": (np.minimum, None),
    "Max": (np.maximum, None),
}
_SOURCE_LANES = {
    "Broadcast": lambda lane, n: n,
    "Shuffle": lambda lane, n: n,
    "ShuffleXor": lambda lane, n: lane ^ n,
    "ShuffleUp": lambda lane, n: lane - n,
    "ShuffleDown": lambda lane, n: lane + n,
    "QuadBroadcast": lambda lane, n: lane // 4 * 4 + n,
    "QuadSwap": lambda lane, n: lane ^ (n + 1),
    "RotateKHR": lambda lane, n, cluster=128: lane - lane % cluster + (lane + n) % cluster,
}


class Subgroups:
    def __init__(self, local_index, invocations, size):
        self.size, self.per_workgroup = size, -(-invocations // size)
        self.id, self.lane = np.divmod(local_index, size)
        self.first = np.arange(len(local_index)) - self.lane
        self.lanes = np.arange(size)
        self.rows = np.minimum(self.first[:, None] + self.lanes, len(local_index) - 1)
        """For each invocation, the rows of its subgroup's lanes, of which some may not exist."""
        self.exists = self.id[:, None] * size + self.lanes < invocations

    def built_ins(self):
        lanes, own = self.lanes, self.lane[:, None]
        return {
            BuiltIn.SubgroupSize: np.full_like(own, self.size),
            BuiltIn.NumSubgroups: np.full_like(own, self.per_workgroup),
            BuiltIn.SubgroupId: self.id,
            BuiltIn.SubgroupLocalInvocationId: self.lane,
            BuiltIn.SubgroupEqMask: _packed(lanes == own),
            BuiltIn.SubgroupGeMask: _packed(lanes >= own),
            BuiltIn.SubgroupGtMask: _packed(lanes > own),
            BuiltIn.SubgroupLeMask: _packed(lanes <= own),
            BuiltIn.SubgroupLtMask: _packed(lanes < own),
        }

    def result(self, name, literals, values, mask):
        """`literals` and `values` are the operands after the scope, as words and as arrays."""
        active = mask[self.rows] & self.exists
        if name == "Elect":
            return active.argmax(1) == self.lane
        if name == "BallotBitCount":
            return (self._bits(values[1]) & self._included(literals[0])).sum(1)
        x, *others = values
        if name in _SOURCE_LANES:
            numbers = (each[:, 0].astype(int) for each in others)
            return self._at(x[self.rows], _SOURCE_LANES[name](self.lane, *numbers))
        if fold := next(filter(name.endswith, _FOLDS), None):
            included = active & self._included(literals[0], *values[2:])
            return self._folded(name, fold, values[1], included)
        if name == "BroadcastFirst":
            return self._at(x[self.rows], active.argmax(1))
        if name in ("All", "Any", "Ballot", "AllEqual"):
            flags = (x[self.rows] == x[:, None]).all(2) if name == "AllEqual" else x[self.rows, 0]
            if name == "Ballot":
                return _packed(flags & active)
            return (flags.any if name == "Any" else flags.all)(1, where=active)
        bits = self._bits(x)
        if name in ("InverseBallot", "BallotBitExtract"):
            return self._at(bits, others[0][:, 0] if others else self.lane)
        last = self.size - 1 - bits[:, ::-1].argmax(1)
        return {"BallotFindLSB": bits.argmax(1), "BallotFindMSB": last}[name]

    def _at(self, table, lane):
        return table[np.arange(len(table)), lane % self.size]

    def _bits(self, ballot):
        return (ballot[:, self.lanes // 32] >> self.lanes % 32 & 1).astype(bool)

    def _included(self, operation, cluster=128):
        own = self.lane[:, None]
        if operation == GroupOperation.InclusiveScan:
            return self.lanes <= own
        if operation == GroupOperation.ExclusiveScan:
            return self.lanes < own
        return self.lanes // cluster == own // cluster

    def _folded(self, name, fold, x, included):
        x = x.view(f"i{x.itemsize}") if name[0] == "S" else x
        function, identity = _FOLDS[fold]
        if identity is None:
            limits = (
                (-np.inf, np.inf)
                if name[0] == "F"
                else (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
            )
            identity = limits[fold == "Min"]
        terms = np.where(included[..., None], x[self.rows], np.array(identity).astype(x.dtype))
        return function.reduce(terms, 1, x.dtype)


def _packed(flags):
    padded = np.pad(flags, ((0, 0), (0, 128 - flags.shape[1])))
    return np.packbits(padded, 1, bitorder="little").view(np.uint32)
