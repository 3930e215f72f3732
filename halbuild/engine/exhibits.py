"""Putting a generated source where its user can open it, when a message points into it."""

import os
from dataclasses import replace

from halbuild.cache.store import LostBlob, Store
from halbuild.engine.folder import BuildFolder
from halbuild.errors import Diagnostic
from halbuild.model.generator import stored_source


def exhibited(note: Diagnostic, store: Store, folder: BuildFolder) -> Diagnostic:
    if not (note.where and (stored := stored_source(note.where.path))):
        return note
    digest, name = stored
    path = os.path.join(folder.private, "generated", digest[:12], name)
    try:
        Store(folder.store).write(path, store.chunks(digest))
    except (LostBlob, OSError):
        message = f"in line {note.where.line} of the generated source: {note.message}"
        return replace(note, message=message, where=None, about="generate")
    return replace(note, where=replace(note.where, path=path))
