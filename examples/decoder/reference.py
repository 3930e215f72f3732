"""GPT-2 in NumPy, with no cache: each step reads all the tokens again."""

import numpy as np


def logits(weights, tokens, layers, heads):
    """The scores for the token that follows. `weights` has the arrays by name."""

    def pair(name):
        return weights[f"transformer.{name}.weight"], weights[f"transformer.{name}.bias"]

    def normalise(x, name):
        gain, bias = pair(name)
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * gain + bias

    def linear(x, name):
        matrix, bias = pair(name)
        return x @ matrix + bias

    n, words = len(tokens), weights["transformer.wte.weight"]
    x = words[tokens] + weights["transformer.wpe.weight"][:n]
    for layer in (f"h.{i}" for i in range(layers)):
        qkv = linear(normalise(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = qkv.reshape(n, 3, heads, -1).transpose(1, 2, 0, 3)
        scores = np.where(np.tri(n), q @ k.transpose(0, 2, 1) / q.shape[-1] ** 0.5, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares / shares.sum(-1, keepdims=True) @ v
        x = x + linear(mixed.transpose(1, 0, 2).reshape(n, -1), f"{layer}.attn.c_proj")
        wide = linear(normalise(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        wide *= 0.5 + 0.5 * np.tanh((2 / np.pi) ** 0.5 * (wide + 0.044715 * wide**3))
        x = x + linear(wide, f"{layer}.mlp.c_proj")
    return words @ normalise(x[-1], "ln_f")


def generate(weights, prompt, count, layers, heads):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(logits(weights, tokens, layers, heads).argmax()))
    return tokens[len(prompt) :]
