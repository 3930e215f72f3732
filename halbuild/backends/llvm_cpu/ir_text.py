"""Writes symbols, strings and arrays as LLVM IR text, escaping the user's names."""

from halbuild.lowering.emit.strings import escaped


def symbol(name: str) -> str:
    return f'@"{escaped(name)}"'


def kernel_declaration(name: str) -> str:
    """Declare a kernel that another object of the library defines."""
    return f"declare hidden void {symbol(name)}(ptr, i32, i32, i32)"


class Strings:
    """The C strings that a table points at."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def symbol(self, text: str) -> str:
        return self._names.setdefault(text, f"@string.{len(self._names)}")

    def definitions(self) -> list[str]:
        return [
            f'{name} = private constant [{len(text.encode()) + 1} x i8] c"{escaped(text)}\\00"'
            for text, name in self._names.items()
        ]


def array(name: str, kind: str, rows: list[str]) -> str:
    """A private constant, with a row of zeros at its end."""
    items = "".join(f"\n  {kind} {row}," for row in rows)
    return f"{name} = private constant [{len(rows) + 1} x {kind}] [{items} {kind} zeroinitializer]"
