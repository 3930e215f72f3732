# A classifier for handwritten digits. classify.py trains weights.npz, and then builds this.
include: [../../pipelines/shared/targets.yaml]

executables:
  "dense{activation}":
    source: dense.comp
    matrix:
      activation:
        "": {defines: {"ACTIVATION(x)": x}}
        _relu: {defines: {"ACTIVATION(x)": "max(x, 0.0)"}}
  softmax: ../kernels/softmax.comp
  argmax: argmax.comp

constants:
  net: {file: weights.npz, dtype: f32}

functions:
  classify:
    doc: Reads digits from 8 x 8 images whose pixels run from 0 to 1.
    inputs:
      images: {dtype: f32, shape: [n, 8, 8]}
    outputs:
      digits: {dtype: u32, shape: [n]}
      probabilities: {dtype: f32, shape: [n, 10]}
    transients: # `logits` takes the place of `first`
      first: {dtype: f32, shape: [n, 64]}
      second: {dtype: f32, shape: [n, 32]}
      logits: {dtype: f32, shape: [n, 10]}
    dispatches:
      - export: dense_relu
        bindings: [images, net.w0, net.b0, first]
        push: {rows: n, inputs: 64, outputs: 64}
        workload: [64, n]
      - export: dense_relu
        bindings: [first, net.w1, net.b1, second]
        push: {rows: n, inputs: 64, outputs: 32}
        workload: [32, n]
      - export: dense
        bindings: [second, net.w2, net.b2, logits]
        push: {rows: n, inputs: 32, outputs: 10}
        workload: [10, n]
      # These two only read `logits`, so no barrier stands between them.
      - {export: softmax, bindings: [logits, probabilities], push: {columns: 10}, workgroups: [n]}
      - {export: argmax, bindings: [logits, digits], push: {rows: n, columns: 10}, workload: [n]}

tests:
  classify: checks.py:classify
