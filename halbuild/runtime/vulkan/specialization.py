"""Setting the specialisation constants that a build left open.

The module is rewritten, where VkSpecializationInfo would be usual, so as to learn its new workgroup
size and shared memory: workloads and the device's limits depend on them.
"""

from dataclasses import replace

from halbuild.errors import CompileError, UsageError, suggest
from halbuild.package.manifest import Export
from halbuild.runtime.device import Specialization
from halbuild.spirv.binary import Binary
from halbuild.spirv.reflect import Reflection
from halbuild.spirv.specialize import specialize


def specialized(code: bytes, export: Export, values: Specialization) -> tuple[bytes, Export]:
    # The binary may have lost its names, but the manifest has them.
    known = {constant.name: constant for constant in export.spec_constants if constant.name}
    known |= {str(constant.id): constant for constant in export.spec_constants}
    binary, done = Binary.parse(code), set()
    for key, value in values.items():
        if not (constant := known.get(str(key))):
            message = f"'{export.name}' has no open specialisation constant '{key}'"
            raise UsageError(message, hint=suggest(str(key), known))
        subject = f"the specialisation constant '{constant.name or key}' of '{export.name}'"
        if constant.id in done:
            raise UsageError(f"{subject} is set twice")
        done.add(constant.id)
        try:
            binary = specialize(Reflection(binary), {str(constant.id): str(value)})
        except CompileError:
            message = f"{subject} is of type {constant.dtype} and cannot be {value!r}"
            raise UsageError(message) from None
    (entry,) = (e for e in Reflection(binary).entry_points() if e.name == export.entry_point)
    size = entry.workgroup_size
    if not all(size):
        raise UsageError(f"specialised so, '{export.name}' would have a workgroup size of {size}")
    return binary.encode(), replace(export, workgroup_size=size, shared_bytes=entry.shared_bytes)
