"""From GLSL to the IR, without a build."""

from halbuild.lowering.emit.simd import CPU
from halbuild.lowering.read import read_kernel
from halbuild.model.source import Dialect
from halbuild.spirv.binary import Binary
from halbuild.spirv.reflect import Reflection
from halbuild.toolchain import shaderc


def read(text, hardware=CPU, *, path="k.comp", headers=None, lines=True):
    options = shaderc.Options(
        Dialect(), hlsl=False, entry_point="main", defines=(), flags=(), debug_info=lines
    )
    result = shaderc.compile_shader(
        text.encode(), path, options, lambda include: (include.name, headers[include.name].encode())
    )
    assert result.output, result.log
    reflection = Reflection(Binary.parse(result.output))
    return read_kernel(reflection, reflection.entry_points()[0], hardware, "t")
