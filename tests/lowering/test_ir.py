"""The table of operations, the verifier, source lines and names, and the dump."""

import itertools
import re
from dataclasses import replace

import llvmlite.binding as llvm
import pytest
from lowering.reading import read
from project import kernel

from halbuild.lowering.emit import cpu, gpu, nvptx
from halbuild.lowering.emit.operations import operation
from halbuild.lowering.emit.simd import CPU, Simd
from halbuild.lowering.emit.text import FunctionBuilder, Operand
from halbuild.lowering.ir import (
    WIDTHS,
    Block,
    If,
    Instruction,
    Jump,
    Loop,
    MemoryObject,
    Value,
    ops,
    walk,
)
from halbuild.lowering.ir.operation import LITERALS, TYPE_VARIABLES
from halbuild.lowering.ir.printer import printed
from halbuild.lowering.ir.verifier import InvalidIr, fits, verify

PORTABLE = [op for op in ops.ALL if op not in ops.TOWARD_ZERO.values()]
ARITHMETIC = [x for x in PORTABLE if x.is_pure and x.operands and x.operands[0] not in LITERALS]

EVERYTHING = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 64) in;
layout(binding = 0) buffer Y { uint total; float y[]; };
void main() {
  uint i = gl_GlobalInvocationID.x;
  float sum = 0;
  while (i < total) {
    sum += y[i];
    i += 64;
  }
  if (sum > 1)
    sum = sqrt(sum);
  barrier();
  y[i] = sum;
  atomicAdd(total, subgroupAdd(i));
}
"""


def first(kernel, wanted):
    """The first statement of a class, or instruction of an operation."""
    return next(s for s in walk(kernel.body) if wanted in (type(s), getattr(s, "op", None)))


def typings(op):
    """Each list of operand types, and result, that the signature allows."""
    letters = [word for word in {*op.operands, *op.results} if word in TYPE_VARIABLES]
    for choice in itertools.product(*(sorted(TYPE_VARIABLES[letter]) for letter in letters)):
        bound = dict(zip(letters, choice, strict=True))
        *operands, result = (bound.get(word, word) for word in (*op.operands, *op.results))
        if fits(op, tuple(operands), (result,)):
            yield operands, result


def test_operations_have_different_names_and_known_words_in_their_signatures():
    assert len({op.name for op in ops.ALL}) == len(ops.ALL)
    words = {word.removesuffix("...") for op in ops.ALL for word in (*op.operands, *op.results)}
    assert words <= {*TYPE_VARIABLES, *LITERALS, *WIDTHS}


@pytest.mark.parametrize("lanes", [1, 8])
def test_llvm_accepts_each_arithmetic_operation_at_every_type_that_its_signature_allows(lanes):
    for op in ARITHMETIC:
        f, types = FunctionBuilder("k", None, None), list(typings(op))
        assert types, op
        for operands, result in types:
            x = [f.load(type, lanes, Operand("ptr", 1, "%p")) for type in operands]
            made = operation(f, op, *x, to=result)
            assert (made.element, made.lanes) == (result, lanes)
            f.store(made, Operand("ptr", 1, "%p"))
        f.do("ret void")
        llvm.parse_assembly(f.definition("void @k(ptr %p)")).verify()


def change(wanted, **fields):
    """Sets fields of the first such statement. Each value is made from the kernel and that one."""

    def apply(kernel):
        statement = first(kernel, wanted)
        for name, make in fields.items():
            setattr(statement, name, make(kernel, statement))

    return apply


def detail(wanted, **fields):
    return change(wanted, detail=lambda k, s: replace(s.detail, **fields))


ONE, HALF = Value("i32", bits=1), Value("half", bits=0)
DAMAGE = {
    "(float, half) does not fit `F F -> F`": change(
        ops.FADD, operands=lambda k, s: (s.operands[0], HALF)
    ),
    "(float) does not fit `F -> G`": change(ops.SQRT, op=lambda k, s: ops.FPEXT),
    "(float) does not fit `F F -> F`": change(ops.SQRT, op=lambda k, s: ops.FMUL),
    "the axis must be a constant below 3": change(
        ops.WORKGROUP_ID, operands=lambda k, s: (Value("i32", bits=3),)
    ),
    "its detail is not the kind": change(ops.LOAD, detail=lambda k, s: None),
    "the memory holds i16": detail(ops.STORE, type="i16"),
    "each stride needs an index": detail(ops.LOAD, strides=(4,)),
    "the memory is read-only": detail(ops.STORE, memory=MemoryObject("push")),
    "the first index must be the address": detail(ops.STORE, memory=MemoryObject("address")),
    "an atomic has an update": detail(ops.ATOMIC, update=None),
    "the update does not fit": detail(ops.ATOMIC, update=ops.FADD),
    "the fold is of another type": detail(ops.REDUCE, op=ops.FADD),
    "a cluster must be a power of two": detail(ops.REDUCE, cluster=3),
    "used where it is not visible: store": change(
        ops.STORE, operands=lambda k, s: (s.operands[0], *first(k, ops.SQRT).results)
    ),
    "one definition": change(ops.SQRT, results=lambda k, s: first(k, ops.FADD).results),
    "numbered before its construct": change(Loop, first_value=lambda k, s: 1 << 20),
    "the condition is not an i1": change(If, condition=lambda k, s: ONE),
    "it must pass (i32, float)": change(Loop, following=lambda k, s: s.following[::-1]),
    "it must pass ()": change(Jump, values=lambda k, s: [ONE]),
    "the jump is not inside its block": change(Jump, target=lambda k, s: Block()),
    "must end its body": change(If, then=lambda k, s: [*s.then, Instruction(ops.FENCE, ())]),
    "may reach its end": change(If, then=lambda k, s: []),
    "nothing jumps to the block": change(Block, body=lambda k, s: [Loop(where=s.where)]),
    "the statement has none": change(ops.BARRIER, where=lambda k, s: None),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_the_verifier_names_the_rule_that_a_damaged_kernel_breaks(message):
    verify(damaged := read(EVERYTHING))
    DAMAGE[message](damaged)
    with pytest.raises(InvalidIr, match=re.escape(message)):
        verify(damaged)


def test_each_statement_has_the_line_that_it_came_from():
    lowered = read(EVERYTHING)
    lines = {ops.LOCAL_INDEX: 5, Loop: 8, If: 8, ops.FADD: 9, ops.FCMP_OGT: 12, ops.SQRT: 13}
    lines |= {ops.BARRIER: 14, ops.STORE: 15, ops.REDUCE: 16, ops.ATOMIC: 16}
    assert {wanted: first(lowered, wanted).where.line for wanted in lines} == lines


def test_an_inlined_statement_knows_its_calls_and_the_caller_gets_its_line_back():
    header = "float inner(float x) {\n  return sqrt(x);\n}\n"
    before = '#include "inner.glsl"\nfloat outer(float x) { return inner(x) * 3; }'
    lowered = read(kernel("y[i] = outer(x[i]) + 1;", before=before), headers={"inner.glsl": header})
    where = first(lowered, ops.SQRT).where
    assert str(where) == "inner.glsl:2 in inner, from k.comp:3 in outer, from k.comp:11"
    assert (where.function.begins.path, where.function.begins.line) == ("inner.glsl", 1)
    assert str(first(lowered, ops.FMUL).where) == "k.comp:3 in outer, from k.comp:11"
    assert str(first(lowered, ops.STORE).where) == "k.comp:11"


def test_a_return_does_not_take_the_line_of_the_next_function():
    before = "void one(inout float x) {\n  if (x > 1) return;\n  x *= 3;\n}\nvoid two() {}"
    lowered = read(kernel("one(y[i]); two();", before=before))
    assert max(s.where.line for s in walk(lowered.body) if s.where.function.name == "one") <= 5


def test_spirv_without_lines_is_valid_and_printed_without_them():
    verify(lowered := read(EVERYTHING, lines=False))
    assert ";" not in printed(lowered, "main")


def test_accesses_have_the_names_that_the_source_uses():
    before = (
        "struct Light { float power; vec2 at; }; shared Light lights[8][2];"
        "layout(binding = 1) buffer Alias { float z[]; } alias;"
    )
    body = "float own[9]; own[i] = lights[i][1].at.y; alias.z[i] = own[n]; y[3] = 0;"
    accesses = [s.access for s in read(kernel(body, before=before)).instructions() if s.detail]
    names = {"n", "lights[][1].at[1]", "own[]", "alias.z[]", "y[3]"}
    assert {access.name for access in accesses} == names
    assert {"lights", "own"} < {access.memory.name for access in accesses}


@pytest.mark.parametrize(
    ("emitter", "hardware", "emit", "barrier"),
    [
        (cpu, CPU, lambda k: cpu.cpu_function(k, "k", Simd()), {}),
        (gpu, nvptx.CUDA, lambda k: nvptx.nvptx_function(k, "k"), {"barrier.cta": {14}}),
    ],
    ids=["cpu", "gpu"],
)
def test_an_emitter_knows_the_line_of_all_that_it_writes(
    monkeypatch, emitter, hardware, emit, barrier
):
    written = []

    class Recording(FunctionBuilder):
        def do(self, instruction):
            written.append((instruction, self.where.line))
            super().do(instruction)

    monkeypatch.setattr(emitter, "FunctionBuilder", Recording)
    emit(read(EVERYTHING, hardware))
    expected = {"fadd": {9}, "llvm.sqrt": {13}, "atomicrmw": {16}, **barrier}
    assert {word: {n for text, n in written if word in text} for word in expected} == expected


@pytest.mark.parametrize("backend", ["llvm-cpu", "cuda"])
def test_show_prints_the_ir_with_lines_and_names(project, backend):
    project.write("k.comp", kernel())
    project.spec("executables: {k: k.comp}", f"{{t: {{backend: {backend}}}}}")
    shown = project.run("show", "k", "--as", "ir")
    assert shown.status == 0, shown.err
    assert re.search(r'store @Y\[4 \* %\d+\] "y\[\]", %\d+ +; k\.comp:10\n', shown.out)


def test_a_switch_does_not_depend_on_its_ids_which_differ_between_debug_levels():
    text = kernel("switch (int(x[i])) { case 5: y[i] += 1; case 1: y[i] *= 3; break; default: ; }")
    compared = re.compile(r"(?:select|icmp)[^;\n]*\w").findall
    plain, with_lines = (compared(printed(read(text, lines=each), "k")) for each in (False, True))
    assert plain == with_lines and len(plain) > 4
