"""Each attribute and qualifier of DXC's is respelled for glslang, or refused."""

from collections import Counter
from collections.abc import Callable

from halbuild.errors import Diagnostic, nearest
from halbuild.frontends.hlsl.expressions import Expressions, integer_literal
from halbuild.frontends.hlsl.program import Attribute, Declaration, ShaderProgram, numeric_type
from halbuild.frontends.hlsl.tokens import DXC_HINT, Tokens

_GLSLANG_HAS = {"vk::binding", "vk::constant_id", "vk::global_cbuffer_binding", "vk::push_constant"}
_APPLIED_LATER = {"vk::combinedImageSampler", "vk::counter_binding", "vk::offset"}
# These do nothing for a compute shader, but a file may also hold shaders of other stages.
_HARMLESS = {"RootSignature", "WaveOpsIncludeHelperLanes", "noinline", "shader"} | {
    f"vk::{name}"
    for name in """builtin depth_unchanged early_and_late_tests index input_attachment_index
    location post_depth_coverage stencil_ref_greater_equal_back stencil_ref_greater_equal_front
    stencil_ref_less_equal_back stencil_ref_less_equal_front stencil_ref_unchanged_back
    stencil_ref_unchanged_front""".split()  # noqa: SIM905
}
_ONLY_DXC = ("vk::aliased_pointer", "vk::ext_", "vk::shader_record_", "vk::spvexecutionmode")
_KNOWN = sorted({*_GLSLANG_HAS, *_APPLIED_LATER, *_HARMLESS, "vk::image_format"})
_BLOCKS = ("ConstantBuffer", "cbuffer")
_NO_FORMAT = ("unknown", "r64i", "r64ui")
_THREAD_IDS = ("SV_DispatchThreadID", "SV_GroupID", "SV_GroupIndex", "SV_GroupThreadID")


def respell_declarations(program: ShaderProgram, warn: Callable[[Diagnostic], None]) -> None:
    tokens = program.tokens
    own = [(each, f) for f in program.reached for each in _locals(program, f)]
    functions = [each for overloads in program.functions.values() for each in overloads]
    idle = [each for f in functions if f not in program.reached for each in [f, *f.members]]
    passed_over = {attribute for each in idle for attribute in each.attributes.values()}
    for attribute in program.attributes:
        if attribute not in passed_over:
            _check(tokens, attribute)
    _respell_attributes(tokens, program.attributes)
    for each, function in own:
        _respell_initialiser(program, each, function)
    for each in program.variables:
        _respell_initialiser(program, each, None)
        _respell_global(program, each, warn)
    for function in functions:
        _pad_parameters(tokens, function)
    if program.entry:
        _check_entry(program, program.entry)


def literal_argument(tokens: Tokens, attribute: Attribute) -> int:
    """For an attribute that glslang does not evaluate."""
    words = [tokens[at] for at in attribute.arguments if tokens[at] not in "()"]
    if len(words) != 1 or (value := integer_literal(words[0])) is None or value >= 1 << 31:
        message = f"{attribute.name} needs one whole number"
        raise tokens.error(attribute.at, message, f"write it as [[{attribute.name}(4)]]")
    return value


def _locals(program: ShaderProgram, function: Declaration) -> list[Declaration]:
    return [each for scopes in program.locals(function).values() for _, each in scopes]


def _is_data(program: ShaderProgram, variable: Declaration, depth: int = 0) -> bool:
    """Whether it holds only numbers, and no resource."""
    name = variable.type.without_arrays.name
    if name not in program.structs or depth > len(program.structs):
        return bool(numeric_type(name))
    return all(_is_data(program, member, depth + 1) for member in program.structs[name])


def _check(tokens: Tokens, attribute: Attribute) -> None:
    name, arguments = attribute.name, tokens.spelling(attribute.arguments)
    if name == "WaveSize":
        size = arguments.rpartition(", ")[2]  # Of a range, that is the preferred or the largest.
        hint = f"remove it, and give the executable `subgroup_size: {size}`"
        raise tokens.error(attribute.at, "glslang ignores [WaveSize]", hint)
    if name.startswith("vk::") and name not in _KNOWN:
        near = None if name.startswith(_ONLY_DXC) else nearest(name, _KNOWN)
        hint = f"did you mean '{near}'?" if near else DXC_HINT
        raise tokens.error(attribute.at, f"glslang has no [[{name}]]", hint)
    if name == "vk::image_format" and arguments.strip('"') in _NO_FORMAT:
        raise tokens.error(attribute.at, f"glslang has no image format {arguments}")


def _respell_attributes(tokens: Tokens, attributes: list[Attribute]) -> None:
    """glslang takes one attribute in each pair of brackets."""
    attributes = list(dict.fromkeys(attributes))
    counts = Counter(each.brackets for each in attributes)
    respelled = []
    for each in attributes:
        arguments = tokens.spelling(each.arguments)
        if each.name == "vk::image_format":
            format = arguments.strip('"').replace("r11g11b10f", "r11fg11fb10f")
            respelled.append((each, f"[[spv::format_{format}]]"))
        elif each.name in _HARMLESS or (each.name[:4] == "vk::" and each.name not in _GLSLANG_HAS):
            respelled.append((each, ""))
        elif counts[each.brackets] > 1:
            respelled.append((each, f"[[{each.name}{f'({arguments})' if arguments else ''}]]"))
    for each, _ in respelled:
        tokens.remove(each.brackets)
    for each, text in respelled:
        tokens.replace(each.at, text)


def _respell_initialiser(
    program: ShaderProgram, variable: Declaration, function: Declaration | None
) -> None:
    tokens, value = program.tokens, program.initialiser(variable)
    is_static = variable.qualifiers & {"static", "groupshared"} == {"static"}
    if is_static and tokens[variable.end] in (",", ";") and _is_data(program, variable):
        tokens.wrap(range(variable.at, variable.end), "", "= {}")  # DXC starts it at zero.
    elif "const" in variable.qualifiers and Expressions(program, function).has_spec_constant(value):
        # glslang would try to fold it. A global that is neither const nor static is a uniform.
        storage = "" if function or is_static else "static"
        before = reversed(range(variable.type_span.start))
        tokens.replace(next(at for at in before if tokens[at] == "const"), storage)


def _respell_global(
    program: ShaderProgram, variable: Declaration, warn: Callable[[Diagnostic], None]
) -> None:
    tokens, attributes = program.tokens, variable.attributes
    register = variable.suffixes.get("register")
    if register and tokens[register.start + 3].startswith("space"):
        tokens.remove(register)  # `bindings` gives it a number in that space.
    if "vk::push_constant" in attributes and variable.type.name in program.structs:
        _as_constant_buffer(tokens, variable)
    elif "vk::push_constant" in attributes and variable.type.name not in _BLOCKS:
        message = f"the push constant '{variable.name}' is not a struct"
        raise tokens.error(variable.at, message, "make it a member of one")
    if static := next((each for each in variable.members if "static" in each.qualifiers), None):
        message = f"glslang would read the static '{static.name}' from the buffer"
        raise tokens.error(static.at, message, f"declare it outside '{variable.name}'")
    is_extern_const = variable.qualifiers & {"const", "static"} == {"const"}
    if is_extern_const and program.initialiser(variable) and "vk::constant_id" not in attributes:
        message = f"'{variable.name}' is a constant here, but DXC would take it for a uniform"
        warn(tokens.message(variable.at, message, "write `static const`"))


def _as_constant_buffer(tokens: Tokens, variable: Declaration) -> None:
    """glslang ignores `vk::push_constant` on a plain struct, and puts it in a uniform buffer."""
    span, name = variable.type_span, variable.type.name
    tokens.remove(range(variable.attributes["vk::push_constant"].brackets.start, span.start))
    block = f"[[vk::push_constant]] ConstantBuffer<{name}>"
    if tokens[span[-1]] != "}":
        tokens.remove(span)
        tokens.replace(span.start, block)
        return
    if tokens[span.start + 1] != name:
        tokens.replace(span.start, f"struct {name}")
    tokens.replace(span[-1], f"}}; {block}")


def _pad_parameters(tokens: Tokens, function: Declaration) -> None:
    """glslang passes a buffer's counter along only in a call that has other arguments."""
    match function.members:
        case [only] if only.type.name == "RWStructuredBuffer":
            tokens.wrap(range(only.at, only.end), "", ", bool3 halbuild_unused = false")


def _check_entry(program: ShaderProgram, entry: Declaration) -> None:
    tokens, expressions = program.tokens, Expressions(program, None)
    threads = entry.attributes.get("numthreads")
    # glslang crashes on an extent that it cannot fold.
    for at in threads.arguments if threads else ():
        name = range(at, at + 1)
        if expressions.has_spec_constant(name) or not expressions.is_constant(name):
            hint = f"make {tokens[at]} a macro, and set it with `defines`"
            raise tokens.error(at, f"glslang cannot take '{tokens[at]}' in [numthreads]", hint)
    inputs = [each for each in entry.members if "uniform" not in each.qualifiers]
    for each in inputs:
        inputs += [
            member for member in program.structs.get(each.type.name, ()) if member not in inputs
        ]
    known = {name.upper() for name in _THREAD_IDS}
    for each in inputs:
        if built_in := each.attributes.get("vk::builtin"):
            raise tokens.error(built_in.at, "glslang ignores [[vk::builtin]]")
        if each.type.name not in program.structs and not known & set(map(str.upper, each.suffixes)):
            hint = f"its semantic must be one of {', '.join(_THREAD_IDS)}"
            raise tokens.error(each.at, f"a compute shader has no input '{each.name}'", hint)
