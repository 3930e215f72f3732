"""The IR between the reader and the emitters: one function, of scalars, in structured SSA.

scalars.py    the types, and their constants as bit patterns
ops.py        the table of operations, whose rows `operation.py` defines
fragments.py  how cooperative matrices lie in a subgroup, and their products
tree.py       values, instructions and control flow
builder.py    appends instructions, and folds constants
prune.py      removes dead code
verifier.py   checks every rule of the IR
printer.py    writes it as text
"""

from halbuild.lowering.ir.fragments import FragmentLayout, Position, Product, WorkgroupLayout
from halbuild.lowering.ir.operation import Operation
from halbuild.lowering.ir.scalars import (
    FLOATS,
    WIDTHS,
    Type,
    bytes_of,
    float_bits,
    float_value,
    is_float,
    signed,
    wrapped,
)
from halbuild.lowering.ir.tree import (
    Access,
    Block,
    Body,
    Construct,
    Fold,
    If,
    InlinedFunction,
    Instruction,
    Jump,
    Loop,
    MatrixAccess,
    MemoryObject,
    Note,
    ScalarKernel,
    SourceLine,
    Statement,
    Value,
    bodies,
    deep_stack,
    falls_through,
    has_barrier,
    jumps_to,
    size_of,
    walk,
)

__all__ = [
    "FLOATS",
    "WIDTHS",
    "Access",
    "Block",
    "Body",
    "Construct",
    "Fold",
    "FragmentLayout",
    "If",
    "InlinedFunction",
    "Instruction",
    "Jump",
    "Loop",
    "MatrixAccess",
    "MemoryObject",
    "Note",
    "Operation",
    "Position",
    "Product",
    "ScalarKernel",
    "SourceLine",
    "Statement",
    "Type",
    "Value",
    "WorkgroupLayout",
    "bodies",
    "bytes_of",
    "deep_stack",
    "falls_through",
    "float_bits",
    "float_value",
    "has_barrier",
    "is_float",
    "jumps_to",
    "signed",
    "size_of",
    "walk",
    "wrapped",
]
