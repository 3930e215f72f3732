# An image filter of five dispatches. examples/imaging/sharpen.py runs it on a PNG.
include: [shared/targets.yaml]

executables:
  decode: ../examples/imaging/decode.comp
  histogram: ../examples/imaging/histogram.comp
  "blur_{axis}":
    source: ../examples/imaging/blur.comp
    matrix:
      axis:
        x: {defines: {STEP: "ivec2(1, 0)"}}
        y: {defines: {STEP: "ivec2(0, 1)"}}
  unsharp: ../examples/imaging/unsharp.comp

constants:
  tables: ../examples/imaging/tables.npz

functions:
  sharpen:
    doc: Sharpens an sRGB image in linear light, and counts the original's pixels by brightness.
    inputs:
      image: {dtype: u8, shape: [h, w, 4]}
      amount: {dtype: f32, default: 1.5}
    outputs:
      sharp: {dtype: u8, shape: [h, w, 4]}
      counts: {dtype: u32, shape: [256]}
    transients:
      light: &linear {dtype: f32, shape: [h, w, 4]}
      across: *linear
      blurred: *linear
    dispatches:
      - &each_pixel
        export: decode
        bindings: [image, tables.linear, light]
        push: {size: [w, h]}
        workload: [w, h]
      - {<<: *each_pixel, export: blur_x, bindings: [light, tables.taps, across]}
      - {<<: *each_pixel, export: histogram, bindings: [image, counts]}
      - {<<: *each_pixel, export: blur_y, bindings: [across, tables.taps, blurred]}
      - export: unsharp
        bindings: [light, blurred, sharp]
        push: {size: [w, h], amount: amount}
        workload: [w, h]

tests:
  sharpen: ../examples/imaging/checks.py:sharpen # the function, on every target
  "blur_*": ../examples/imaging/checks.py:blur
