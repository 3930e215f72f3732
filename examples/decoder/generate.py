"""Continue a text with distilgpt2, and check the tokens against NumPy's.

It needs `pip install huggingface_hub safetensors "tokenizers>=1"`, and downloads 353 MB once.
"""

import argparse
import sys
import time
from pathlib import Path

import halbuild
from halbuild import runtime

MODEL = "distilbert/distilgpt2"


def generate(module, prompt, count):
    """The likeliest `count` tokens after the prompt's. The cache stays on the device."""
    layers, width = int(module.manifest.options["layers"]), int(module.manifest.options["width"])
    length = len(prompt) + count - 1
    cache = module.device.empty((layers, length, 2 * width))
    tokens = list(prompt)
    for pos in range(length):
        best, _ = module.step(tokens[pos], pos, cache)
        if pos + 1 == len(tokens):
            tokens.append(int(best.numpy()[0]))
    return tokens[len(prompt) :]


def main():
    import reference
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="Alan Turing was a")
    parser.add_argument("-n", "--count", type=int, default=12, help="how many tokens to add")
    parser.add_argument("--device", help="local, vulkan or cuda (default: the first that works)")
    parser.add_argument("-o", "--output", type=Path, default=Path("build"), help="the build folder")
    options = parser.parse_args()

    weights = hf_hub_download(MODEL, "model.safetensors")
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    prompt = [int(token) for token in tokenizer.encode(options.prompt).ids]
    if not prompt or options.count < 1 or len(prompt) + options.count > 1024:
        parser.error("give a prompt and at least one token to add, and at most 1,024 in all")

    halbuild.build(Path(__file__).with_name("decoder.yaml"), output=options.output)
    module = runtime.load(options.output / "decoder.halpkg", options.device, parameters=weights)
    generate(module, prompt[:1], 1)  # The first call moves the weights to the device.
    start = time.perf_counter()
    tokens = generate(module, prompt, options.count)
    each = (time.perf_counter() - start) / (len(prompt) + options.count - 1)
    print(tokenizer.decode(prompt + tokens))

    same = tokens == reference.generate(load_file(weights), prompt, options.count, 6, 12)
    print(f"{tokens}: {'matches' if same else 'DIFFERS FROM'} NumPy")
    print(f"{each * 1e3:.1f} ms a token on {module.device}")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
