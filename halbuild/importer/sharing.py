"""Lifting the axes that several executables have into `axes`."""

from halbuild.importer.draft import Entry, Labels, patterns, unused

_WORTH_A_NAME = 5


def share_axes(entries: list[Entry]) -> dict[str, Labels]:
    """Replaces each axis that is all or most of another by a reference, and returns those."""
    uses = [
        (entry, name, labels)
        for entry in entries
        for name, labels in entry.matrix.items()
        if isinstance(labels, dict) and _weight(labels) >= _WORTH_A_NAME
    ]
    uses.sort(key=lambda use: -len(use[2]))
    shared: dict[str, Labels] = {}
    while uses:
        _, topic, whole = uses[0]
        parts = [(use, _selection(use[2], whole)) for use in uses]
        uses = [use for use, selection in parts if selection is None]
        if len(parts) - len(uses) > 1:
            name = unused(f"{topic}_values", shared)
            shared[name] = whole
            for (entry, axis, _), selection in parts:
                if selection is not None:
                    entry.matrix[axis] = name + selection
    return shared


def _weight(labels: Labels) -> int:
    return sum(1 + len(keys) for keys in labels.values())


def _selection(part: Labels, whole: Labels) -> str | None:
    """What follows the name of `whole` to mean `part`, if that is shorter than `part` itself."""
    if part == whole:
        return ""
    if not all(whole.get(label) == keys for label, keys in part.items()):
        return None
    chosen = patterns(part, whole)
    if "" in chosen or "!" in chosen or len(chosen) >= _weight(part):
        return None
    return f"[{', '.join(chosen)}]"
