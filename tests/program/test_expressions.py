import random

import pytest

from halbuild.errors import UsageError
from halbuild.model.expression import parse

VALUES = {"h": 7, "w": 10, "gain": 0.5}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("h * w", 70),
        ("w - h - 1", 2),
        ("2 + h * (w - 8)", 16),
        ("(h + 1) / 3", 2),
        ("100 / w / 5", 2),
        ("w // 4 % 2", 0),
        ("-h * -2", 14),
        ("-h // 2", -4),
        ("ceil_div(h, 2) + min(h, w) * max(1, 2)", 18),
        ("0xFF + 010", 265),
        ("1.0 / 4", 0.25),
        ("1e-3", 0.001),
        ("h / gain", 14.0),
        ("1 / sqrt(w + 6)", 0.25),
        ("true", 1),
    ],
)
def test_an_expression_has_the_expected_value_and_type(text, value):
    found = parse(text).evaluate(VALUES)
    assert (found, type(found)) == (value, type(value))
    assert parse(text).is_whole({"gain"}) == (type(value) is int)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected a number or a name in ``, found its end"),
        ("h w", "expected an operator in `h w`, found 'w'"),
        ("h ** 2", "found '\\*'"),
        ("(h", "expected '\\)'"),
        ("min(h", "an expression with a comma must be put in quotes"),
        ("min(1, 2, 3)", "expected '\\)'"),
        ("ceildiv(h, 2)", "did you mean 'ceil_div'"),
        ("__import__('os')", "there is no function '__import__'"),
        ("h.real", "found '.'"),
        ("٣", "expected a number"),
        ("9" * 5000, "expected a number"),
        ("(" * 5000, "at most 200 parts"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_expression_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        parse(text)


def test_an_expression_with_no_value_is_an_error():
    with pytest.raises(UsageError, match=r"`h / \(w - 10\)` divides by zero for h = 7, w = 10"):
        parse("h / (w - 10)").evaluate(VALUES)
    with pytest.raises(UsageError, match="has no value for h = 7"):
        parse("sqrt(-h)").evaluate(VALUES)
    with pytest.raises(UsageError, match="`h - w` is -3 for h = 7, w = 10, and cannot be negative"):
        parse("h - w").count(VALUES)


def test_random_text_means_what_it_means_in_python_or_is_refused():
    words = [*"hw137+-*%()", "//", "h", "w", "max(", ","]
    generator, agreed = random.Random(0), 0
    for _ in range(20_000):
        text = " ".join(generator.choices(words, k=generator.choice([3, 4, 5, 7])))
        try:
            value = parse(text).evaluate(VALUES)
        except UsageError:
            continue
        assert value == eval(text, dict(VALUES)), text
        agreed += 1
    assert agreed > 300
