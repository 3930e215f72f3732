"""Which loops the `cuda` backend unrolls, as its PTX shows."""

import re

import networkx as nx
import pytest
from project import kernel

EXTENSIONS = """#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_EXT_control_flow_attributes : require
#define id gl_LocalInvocationIndex
shared float s[4096];
shared uint total;"""


@pytest.fixture
def ptx_of(project):
    """LLVM warns of each hint that it cannot follow, so no build here may give a warning."""

    def build(body, workgroup="64", optimize="performance"):
        source = kernel(f"float sum = 0; {body} y[i] += sum;", before=EXTENSIONS)
        project.write("k.comp", re.sub(r"(?<=local_size_x = )\d+", workgroup, source))
        executables = f"executables: {{k: {{source: k.comp, optimize: {optimize}}}}}"
        project.spec(executables, "{gpu: {backend: cuda, arch: sm_80}}")
        assert "warning" not in project.build().err
        return project.binary("k").decode()

    return build


def has_loop(ptx):
    """Blocks may be in any order, so a branch backwards shows nothing."""
    flow = nx.DiGraph()
    _, *labelled = re.split(r"^(\$L\w+):", ptx, flags=re.MULTILINE)
    labels, blocks = labelled[::2], labelled[1::2]
    for label, block, following in zip(labels, blocks, [*labels[1:], "end"], strict=True):
        flow.add_edges_from((label, to) for to in re.findall(r"bra\S*\s+(\$L\w+)", block))
        if not re.search(r"^\t(bra|ret)", block, re.MULTILINE):
            flow.add_edge(label, following)
    return not nx.is_directed_acyclic_graph(flow)


def test_unrolling_puts_arrays_in_registers(ptx_of):
    ptx = ptx_of("""float a[48];
        for (uint k = 0; k < 48; k++) a[k] = exp(x[k * n + i]);
        for (uint k = 0; k < 48; k++) y[k * n + i] = a[47 - k];
        [[unroll]] for (uint k = 0; k < 16 && k < n; k++) y[k] += x[k];
        [[unroll]] for (uint k = 0; k < 16; k++) { if (k >= n) break; y[k] *= exp(x[k]); }
        [[unroll]] for (uint k = 0; k < 100000; k++) y[k] += x[k];""")
    assert ".local" not in ptx
    assert len(ptx) < 200_000


@pytest.mark.parametrize(("length", "loads", "tests"), [(256, 1, 0), (1000, 4, 1), (4096, 16, 0)])
def test_the_loads_that_a_workgroup_shares_out_are_in_one_iteration(ptx_of, length, loads, tests):
    """The counter is tested only where some invocations have one iteration more than others."""
    loop = f"for (uint k = id; k < {length}; k += 256) s[k] = x[k * n];"
    ptx = ptx_of(f"{loop} barrier(); sum = s[n];", workgroup="32, local_size_y = 8")
    assert (ptx.count("st.shared"), has_loop(ptx)) == (loads, False)
    assert ptx.count("setp") == 1 + tests  # The first is for `i >= n`.


@pytest.mark.parametrize(("steps", "copies"), [(12, 12), (16, 8), (60, 15), (61, 1)])
def test_a_loop_over_a_tile_is_unrolled_as_far_as_divides_it(ptx_of, steps, copies):
    ptx = ptx_of(f"""float sums[32];
        for (uint j = 0; j < 32; j++) sums[j] = y[j];
        s[i] = x[i]; barrier();
        for (uint k = 0; k < {steps}; k++)
            for (uint j = 0; j < 32; j++) sums[j] += s[64 * j + k] * s[k];
        for (uint j = 0; j < 32; j++) y[j * n + i] = sums[j];""")
    assert (ptx.count("fma.rn"), has_loop(ptx)) == (32 * copies, copies < steps)
    assert "ld.shared.v4" in ptx or copies % 4


SHARED_OUT = "for (uint k = id; k < 1000; k += 64)"


@pytest.mark.parametrize(
    "loop",
    [
        f"[[dont_unroll]] {SHARED_OUT} sum += x[k];",
        f"{SHARED_OUT} sum += subgroupAdd(x[k]);",
        f"{SHARED_OUT} {{ sum += x[k]; barrier(); }}",
        f"{SHARED_OUT} if ((sum += x[k]) > 9) break;",
        f"{SHARED_OUT} sum += sin(x[k]);",
        f"{SHARED_OUT} sum += atomicAdd(total, uint(x[k]));",
        f"{SHARED_OUT} [[dont_unroll]] for (uint j = 0; j < n; j++) sum += x[k + j];",
    ],
)
def test_a_loop_that_would_not_gain_is_not_copied(ptx_of, loop):
    ptx = ptx_of(loop)
    assert has_loop(ptx)
    assert ptx.count("ld.global") < 16


def test_small_code_has_no_copies(ptx_of):
    loop = f"{SHARED_OUT} sum += x[k];"
    assert [has_loop(ptx_of(loop, optimize=goal)) for goal in ("performance", "size")] == [0, 1]


def test_nested_loops_share_one_limit(ptx_of):
    ptx = ptx_of("""float r[32];
        for (uint a = 0; a < 32; a++) {
            float t = 0;
            for (uint k = id; k < 4096; k += 64) t += x[k + a * n];
            r[a] = t;
        }
        for (uint a = 0; a < 32; a++) sum = sum * sum + r[a];""")
    assert ".local" not in ptx
    assert 32 < ptx.count("ld.global") < 32 * 64 / 3


def test_an_inner_loop_does_not_keep_llvm_from_putting_an_array_in_registers(ptx_of):
    ptx = ptx_of("""vec4 r[8];
        for (uint a = 0; a < 8; a++) {
            float t = 0;
            for (uint k = id; k < 4096; k += 64) t += x[a * n + k];
            r[a] = vec4(t, t * t, t + 1, t - 3);
            if (t > 9) break;
        }
        for (uint a = 0; a < 8; a++) sum = sum * sum + dot(r[a], r[a]);""")
    assert ".local" not in ptx


def test_a_kernels_loops_share_one_limit(ptx_of):
    loop = "for (uint k = id; k < 4096; k += 64) sum = sum * x[k + i * n] + x[2 * k + n];"
    few, many = (ptx_of(loop * count).count("ld.global") for count in (3, 24))
    assert few >= 3 * 2 * 16 and many <= 2 * few


@pytest.mark.parametrize("nest", ["do { NEVER sum += x[j]; } while (false);", "NEVER INNER"])
def test_a_loop_that_never_runs_leaves_no_code(ptx_of, nest):
    nest = nest.replace("NEVER", "[[unroll]] for (uint j = 0; j < 0; j++)")
    assert not has_loop(ptx_of(nest.replace("INNER", f"{SHARED_OUT} sum += x[k];")))
