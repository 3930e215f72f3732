"""The decoder gives NumPy's tokens on every device."""

import runpy

import decoder
import numpy as np
import pytest
import weight_files

from halbuild import runtime
from halbuild.errors import UsageError

generate = runpy.run_path(str(decoder.FOLDER / "generate.py"))["generate"]


@pytest.fixture(scope="module")
def weights():
    return decoder.seeded_weights()


@pytest.fixture(scope="module")
def load(build_package, weights, tmp_path_factory):
    def load(device, writer="safetensors"):
        path = tmp_path_factory.mktemp("weights") / f"my modèle.{writer}"
        path.write_bytes(getattr(weight_files, writer)(weights))
        return runtime.load(package, device, parameters=path)

    package = build_package(decoder.FILES, set=decoder.OPTIONS)
    return load


@pytest.mark.parametrize("writer", ["safetensors", "gguf"])
def test_the_decoder_gives_numpys_tokens(load, weights, device, writer):
    expected = decoder.expected_tokens(weights, 12)
    assert len(set(expected)) > 6  # A model that repeats itself would hide a broken cache.
    assert generate(load(device, writer), decoder.PROMPT, 12) == expected


def test_the_decoders_logits_match_with_a_long_cache_on_the_host(load, weights, device):
    module, tokens = load(device), np.random.default_rng(1).integers(decoder.VOCABULARY, size=70)
    cache = np.full((decoder.LAYERS, 80, 2 * decoder.WIDTH), np.nan, "f4")
    for pos, token in enumerate(tokens):
        _, logits = module.step(token, pos, cache)
    expected = decoder.reference["logits"](weights, tokens, decoder.LAYERS, decoder.HEADS)
    np.testing.assert_allclose(logits, expected, atol=2e-3)
    assert np.isfinite(cache[:, :70]).all() and np.isnan(cache[:, 70:]).all()


def test_the_decoder_refuses_a_token_or_a_position_that_is_out_of_range(load, local):
    module = load(local)
    cache = local.empty((decoder.LAYERS, 2000, 2 * decoder.WIDTH))
    for token, pos, reason in [
        (0, 2000, "`pos < length`, which is false for length = 2000, pos = 2000"),
        (0, 1024, r"`pos < 1024` \(for places\[pos\]\)"),
        (decoder.VOCABULARY, 0, r"`token < 17000` \(for words\[token\]\)"),
    ]:
        with pytest.raises(UsageError, match=reason):
            module.step(token, pos, cache)


def test_the_decoders_spec_is_short():
    assert len((decoder.FOLDER / "decoder.yaml").read_text().splitlines()) < 150
