# GPT-2, a token at a time. The default sizes and the parameters' keys are distilgpt2's.
targets:
  sm80: {backend: cuda, arch: sm_80}
  vk: {backend: vulkan-spirv}
  cpu: {backend: llvm-cpu, formats: [static]}

embed: c # for generate.c, as `static` is

options: {layers: 6, heads: 12, width: 768, vocabulary: 50257}

sizes:
  layers: "{layers}"
  heads: "{heads}"
  width: "{width}"
  vocabulary: "{vocabulary}"
  context: 1024 # attend.comp has room for so many scores
  band: 16384 # Vulkan promises bindings of only 128 MiB, so the vocabulary is taken in bands

executables:
  add: add.comp
  copy: copy.comp
  normalise: normalise.comp
  attend: attend.comp
  score: score.comp
  argmax: argmax.comp
  "linear{then}":
    source: linear.comp
    matrix:
      then: {"": {}, _gelu: {defines: {GELU: 1}}, _add: {defines: {ADD: 1}}}

parameters:
  words: {key: transformer.wte.weight, dtype: f32, shape: [vocabulary, width]}
  places: {key: transformer.wpe.weight, dtype: f32, shape: [context, width]}
  final.w: {key: transformer.ln_f.weight, dtype: f32, shape: [width]}
  final.b: {key: transformer.ln_f.bias, dtype: f32, shape: [width]}
  norm{k}.{i}.w: {key: "transformer.h.{i}.ln_{k}.weight", dtype: f32, shape: [width]}
  norm{k}.{i}.b: {key: "transformer.h.{i}.ln_{k}.bias", dtype: f32, shape: [width]}
  qkv.{i}.w: {key: "transformer.h.{i}.attn.c_attn.weight", dtype: f32, shape: [width, 3 * width]}
  qkv.{i}.b: {key: "transformer.h.{i}.attn.c_attn.bias", dtype: f32, shape: [3 * width]}
  out.{i}.w: {key: "transformer.h.{i}.attn.c_proj.weight", dtype: f32, shape: [width, width]}
  out.{i}.b: {key: "transformer.h.{i}.attn.c_proj.bias", dtype: f32, shape: [width]}
  up.{i}.w: {key: "transformer.h.{i}.mlp.c_fc.weight", dtype: f32, shape: [width, 4 * width]}
  up.{i}.b: {key: "transformer.h.{i}.mlp.c_fc.bias", dtype: f32, shape: [4 * width]}
  down.{i}.w: {key: "transformer.h.{i}.mlp.c_proj.weight", dtype: f32, shape: [4 * width, width]}
  down.{i}.b: {key: "transformer.h.{i}.mlp.c_proj.bias", dtype: f32, shape: [width]}

functions:
  step:
    doc: Reads the token at a position, and gives the likeliest next one.
    inputs: {token: u32, pos: u32}
    inouts:
      cache: {dtype: f32, shape: [layers, length, 2 * width]} # each position's key and value
    outputs:
      next: {dtype: u32, shape: [1], zeroed: false}
      logits: {dtype: f32, shape: [vocabulary], zeroed: false}
    transients:
      x: {dtype: f32, shape: [width]}
      normal: {dtype: f32, shape: [width]}
    require: [pos < length, width % heads == 0]
    dispatches:
      - {export: add, bindings: ["words[token]", "places[pos]", x], workload: [width]}
      - for: {i: 0..layers - 1}
        dispatches:
          - {call: attention, arguments: [i, x, "cache[i, :pos + 1]"]}
          - {call: feed_forward, arguments: [i, x]}
      - {export: normalise, bindings: [x, final.w, final.b, normal], workgroups: [1]}
      - for: {first: 0..vocabulary - 1 step band}
        dispatches:
          - export: score
            bindings:
              - normal
              - words[first:min(first + band, vocabulary)]
              - logits[first:min(first + band, vocabulary)]
            workload: [band]
      - {export: argmax, bindings: [logits, next], workgroups: [1]}

  attention:
    private: true
    inputs: {i: u32}
    inouts:
      x: {dtype: f32, shape: [width]}
      past: {dtype: f32, shape: [seen, 2 * width]} # its last row is this token's
    transients:
      normal: {dtype: f32, shape: [width]}
      qkv: {dtype: f32, shape: [3 * width]}
      mixed: {dtype: f32, shape: [width]}
    dispatches:
      - {export: normalise, bindings: [x, "norm1.{i}.w", "norm1.{i}.b", normal], workgroups: [1]}
      - {export: linear, bindings: [normal, "qkv.{i}.w", "qkv.{i}.b", qkv], workload: [3 * width]}
      - {export: copy, bindings: ["qkv[width:]", "past[seen - 1]"], workload: [2 * width]}
      - {export: attend, bindings: ["qkv[:width]", past, mixed], workgroups: [heads]}
      - {export: linear_add, bindings: [mixed, "out.{i}.w", "out.{i}.b", x], workload: [width]}

  feed_forward:
    private: true
    inputs: {i: u32}
    inouts:
      x: {dtype: f32, shape: [width]}
    transients:
      normal: {dtype: f32, shape: [width]}
      wide: {dtype: f32, shape: [4 * width]}
    dispatches:
      - {export: normalise, bindings: [x, "norm2.{i}.w", "norm2.{i}.b", normal], workgroups: [1]}
      - {export: linear_gelu, bindings: [normal, "up.{i}.w", "up.{i}.b", wide], workload: [4 * width]}
      - {export: linear_add, bindings: [wide, "down.{i}.w", "down.{i}.b", x], workload: [width]}
