"""Where a kernel's shared variables lie."""

from functools import cached_property

from halbuild.lowering.ir import MemoryObject
from halbuild.lowering.read.types import Types
from halbuild.model.layout import BINDING_ALIGNMENT
from halbuild.model.program import aligned
from halbuild.spirv.declarations import Variable
from halbuild.spirv.enums import Decoration, StorageClass
from halbuild.spirv.grammar import capability_name
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.usage import variable_usage


class SharedMemory:
    """Each variable is a memory of its own, with two exceptions. Blocks all overlay one another.
    And where a pointer may choose between variables, they lie side by side in one memory."""

    def __init__(self, reflection: Reflection, types: Types, entry_function: int) -> None:
        self._reflection, self._types, self._function = reflection, types, entry_function
        self._module = module = reflection.module
        self._all = [v for v in module.variables.values() if v.storage == StorageClass.Workgroup]
        self.has_blocks = any(Decoration.Block in module.decorations(v.pointee) for v in self._all)
        self._has_pointers = "VariablePointers" in map(capability_name, module.capabilities)

    def place(self, variable: Variable) -> tuple[MemoryObject, int]:
        """A variable's memory, and its offset there."""
        if self.has_blocks or self._has_pointers:
            return self.whole, self.spans[variable.id].start
        size = self._types.extent(variable.pointee)
        return MemoryObject("shared", self._module.name(variable.id), size=size), 0

    @cached_property
    def spans(self) -> dict[int, range]:
        """The bytes that each variable has in `whole`. Another kernel's variable has none."""
        used = variable_usage(self._reflection.binary, self._module, self._function).used
        spans, end = {}, 0
        for each in self._all:
            is_own = self.has_blocks or each.id in used or each.initializer
            size = self._types.extent(each.pointee, laid_out=self.has_blocks) if is_own else 0
            start = 0 if self.has_blocks else aligned(end, BINDING_ALIGNMENT)
            spans[each.id] = range(start, end := start + size)
        return spans

    @cached_property
    def whole(self) -> MemoryObject:
        size = max((span.stop for span in self.spans.values()), default=0)
        return MemoryObject("shared", "the shared variables", size=size)
