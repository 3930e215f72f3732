targets:
  sm80: {backend: cuda, arch: sm_80}
  vk: {backend: vulkan-spirv}
  cpu: {backend: llvm-cpu}
  checked: {backend: llvm-cpu, checked: true}

executables:
  set: {source: map.comp, defines: {IN: float, OP: "="}}
  add: {source: map.comp, defines: {IN: float, OP: "+="}}
  words: {source: map.comp, defines: {IN: uint, OP: "="}}
  brighten: brighten.comp

constants: {table: table.npy}
sizes: {rows: "table.shape[0]", width: "table.shape[-1]"}
parameters:
  fc.{i}.weight: {dtype: f32, shape: [2, width]}
  packed: {dtype: q8_0, shape: [1, 64], key: blk.0.q}

functions:
  put:
    inputs: {x: {dtype: f32, shape: [n]}, pos: u32}
    inouts: {cache: {dtype: f32, shape: [2, length, n]}}
    require: [pos < length]
    dispatches:
      - for: {layer: 0..1}
        dispatches:
          - {export: set, bindings: [x, "cache[layer, pos]"], push: {a: layer + 1}, workload: [n]}

  accumulate: # It relies on the zeros in y and in sum.
    inputs: {x: {dtype: f32, shape: [n]}, a: {dtype: f32, default: 3}}
    outputs: {y: {dtype: f32, shape: [n]}}
    transients: {sum: {dtype: f32, shape: [n], zeroed: true}}
    dispatches:
      - {export: add, bindings: [x, sum], push: {a: a / 2}, workload: [n]}
      - {export: add, bindings: [sum, y], push: {a: 1}, workload: [n]}

  chain:
    inputs: {x: {dtype: f32, shape: [m]}}
    outputs: {y: {dtype: f32, shape: [2, m]}}
    transients: {t: {dtype: f32, shape: [m]}}
    dispatches:
      - {call: accumulate, arguments: {x: x, y: t}}
      - {call: accumulate, arguments: [t, 1, "y[0]"]}
      - {call: accumulate, arguments: ["y[0]", 5, t]}
      - {call: accumulate, arguments: [t, m, "y[0]"]}
      - {call: accumulate, arguments: ["y[0]", -2, "y[1]"]}

  second_row:
    private: true
    inputs: {matrix: {dtype: f32, shape: [r, c]}}
    inouts: {y: {dtype: f32, shape: [c]}}
    dispatches: [{export: add, bindings: ["matrix[1]", y], push: {a: r}, workload: [c]}]

  lookup:
    inputs: {first: {dtype: i32, default: 0}}
    inouts: {y: {dtype: f32, shape: [width]}}
    dispatches: [{call: second_row, arguments: ["table[first:]", y]}]

  weigh:
    outputs: {y: {dtype: f32, shape: [width]}, raw: {dtype: f32, shape: [17]}}
    dispatches:
      - for: {i: [0, 2]}
        dispatches: [{call: second_row, arguments: ["fc.{i}.weight", y]}]
      - {export: words, bindings: [packed, raw], push: {a: 1}, workload: [17]}

  shift:
    inputs: {to: u32, count: u32}
    inouts: {x: {dtype: f32, shape: [n]}}
    dispatches: [{call: accumulate, arguments: ["x[:count]", 2, "x[to:to + count]"]}]

  forget: # It reads a half of t that nothing wrote, if `half` is 1.
    inputs: {x: {dtype: f32, shape: [16]}, half: u32}
    outputs: {y: {dtype: f32, shape: [16]}}
    transients: {t: {dtype: f32, shape: [2, 16]}}
    dispatches:
      - {export: set, bindings: [x, "t[0]"], push: {a: 1}, workload: [16]}
      - {export: set, bindings: ["t[half]", y], push: {a: 1}, workload: [16]}

  small:
    inputs: {x: {dtype: f32, shape: [n]}}
    outputs: {y: {dtype: f32, shape: [n]}}
    require: [n <= 64, n % 7 == 0]
    dispatches: [{export: set, bindings: [x, y], push: {a: 1}, workload: [n]}]

  glow:
    inouts: {picture: {format: r32f, shape: [h, w]}}
    dispatches:
      - for: {turn: 1..2}
        dispatches: [{export: brighten, bindings: [picture], workload: [w, h]}]

  glow_both:
    inouts: {left: {format: r32f, shape: [h, w]}, right: {format: r32f, shape: [h, w]}}
    dispatches: [{call: glow, arguments: [left]}, {call: glow, arguments: [right]}]
