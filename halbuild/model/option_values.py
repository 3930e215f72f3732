"""What the text of an option means. The spec, the templates and the C headers all agree on it."""

import re

SWITCHES = (("yes", "no"), ("true", "false"), ("on", "off"))

_TRUTHS = {word: word == pair[0] for pair in SWITCHES for word in pair}
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def truth_of(text: str) -> bool | None:
    """None unless the text is a word for a switch, in any case."""
    return _TRUTHS.get(text.lower())


def is_whole_number(text: str) -> bool:
    """Only a number that fits in 64 bits and prints as it was typed counts, so 010 does not."""
    return _WHOLE_NUMBER.fullmatch(text) is not None
