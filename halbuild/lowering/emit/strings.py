"""A user's text in LLVM IR."""


def escaped(text: str) -> str:
    """What stands for a user's text between the quotes of an LLVM string."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in text.encode())
    return "".join(plain)
