"""The first examples of the manual's pages on functions and on static libraries work."""

import numpy as np
from c_programs import compile_c, run_c
from test_docs import ROOT, blocks

from halbuild import runtime

BLUR = """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint w, h; };
void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    uint row = at.y * w;
    if (at.x < w && at.y < h) y[row + at.x] = 0.5 * (x[row + at.x] + x[row + (at.x + 1) % w]);
}
"""
APPLY = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Gain { float gain; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint n; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) y[i] = gain * x[i];
}
"""


def test_the_manuals_function_brightens_an_image(project):
    (_, spec), (_, call) = blocks("docs/reference/functions.md")[:2]
    project.write("imaging.yaml", f"{spec}targets: [llvm-cpu]")
    project.write("kernels/blur.comp", BLUR)
    project.write("kernels/apply.comp", APPLY)
    (project / "data").mkdir()
    np.save("data/gain.npy", np.float32([2]))
    project.build("imaging.yaml")
    image = np.arange(30, dtype="f4").reshape(3, 10)
    exec(call, names := {"runtime": runtime, "image": image})
    np.testing.assert_array_equal(names["out"], image + np.roll(image, -1, axis=1))


def test_the_manuals_static_library_is_called_from_c(project):
    page = "docs/how-to/c-and-cmake.md"
    (spec,) = (text for _, text in blocks(page, "yaml") if "module: blas" in text)
    (code,) = (text for _, text in blocks(page, "c") if "blas_cpu.h" in text)
    include, _, call = code.partition("\n")
    project.write(
        "halbuild.yaml", spec.replace("cpu: x86-64-v4, ", "").replace("cpu: x86-64, ", "")
    )
    project.write("saxpy.comp", (ROOT / "examples/kernels/saxpy.comp").read_bytes())
    project.write(
        "main.c",
        f"""{include}
        #include <stdio.h>
        int main(void) {{
          enum {{ n = 4 }};
          _Alignas(16) float x[n] = {{1, 2, 3, 4}}, y[n] = {{0, 0, 0, 10}};
          {call}
          return printf("%d %g", status, y[3]) < 0;
        }}
        """,
    )
    project.build()
    compile_c("-Ibuild/c", "main.c", *(project / "build/c").glob("*.a"), compiler=["cc"])
    assert run_c("./a.out") == "0 18"
