"""What a build folder remembers: each task's record, its outputs, and the digests of files.

SQLite in WAL mode, committed as tasks end, so a killed build keeps its finished work. doit's own
stores are written once, at exit, and can be left corrupt.
"""

import os
import sqlite3
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress

import msgspec

from halbuild.engine.folder import BuildFolder
from halbuild.engine.snapshot import Stamp
from halbuild.model.action import Digest, Owner, Record

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS tasks (name TEXT PRIMARY KEY, module TEXT, spec BLOB, record BLOB);
CREATE TABLE IF NOT EXISTS outputs (name TEXT PRIMARY KEY, module TEXT, spec BLOB);
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT);
"""
_OWNED = "module = ? OR spec = ?"  # either can be renamed
_RECORD = msgspec.json.Decoder(Record)

Row = tuple[str | bytes, ...]


class State:
    """Safe for threads. Writes are held back until `commit`, so that transactions stay short."""

    def __init__(self, folder: BuildFolder, *, read_only: bool = False) -> None:
        self._folder = folder
        self._read_only = read_only
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._pending: list[tuple[str, Row]] = []

    def record(self, task: str) -> Record | None:
        for (record,) in self._query("SELECT record FROM tasks WHERE name = ?", task):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                return _RECORD.decode(record)
        return None

    def set_record(self, task: str, owner: Owner, record: Record) -> None:
        row = task, *self._owner(owner), msgspec.json.encode(record)
        self._write("REPLACE INTO tasks VALUES (?, ?, ?, ?)", *row)

    def digest(self, path: str, stamp: Stamp) -> Digest | None:
        """The digest that a file had when it last had this stamp."""
        query = "SELECT digest FROM files WHERE path = ? AND stamp = ?"
        return next((str(d) for (d,) in self._query(query, os.fsencode(path), str(stamp))), None)

    def set_digest(self, path: str, stamp: Stamp, digest: Digest) -> None:
        self._write("REPLACE INTO files VALUES (?, ?, ?)", os.fsencode(path), str(stamp), digest)

    def claim(self, paths: Iterable[str], owner: Owner) -> None:
        """Note files as halbuild's, before they are written, so that no kill leaves an orphan."""
        columns = self._owner(owner)
        for path in paths:
            self._write("REPLACE INTO outputs VALUES (?, ?, ?)", path, *columns)
        self.commit()

    def outputs(self, owner: Owner | None = None) -> list[str]:
        """The files under the build folder that one owner made, or that any did."""
        where, row = (_OWNED, self._owner(owner)) if owner else ("1", ())
        return [str(n) for (n,) in self._query(f"SELECT name FROM outputs WHERE {where}", *row)]

    def forget_outputs(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._write("DELETE FROM outputs WHERE name = ?", path)
            self._write("DELETE FROM files WHERE path = ?", os.fsencode(self._folder / path))

    def forget_tasks(self, owner: Owner, *, keep: Collection[str] = ()) -> None:
        for (task,) in self._query(f"SELECT name FROM tasks WHERE {_OWNED}", *self._owner(owner)):
            if task not in keep:
                self._write("DELETE FROM tasks WHERE name = ?", task)

    def tasks(self) -> list[str]:
        return [str(task) for (task,) in self._query("SELECT name FROM tasks")]

    def commit(self) -> None:
        with self._lock:
            pending, self._pending = self._pending, []
            if pending and not self._read_only:
                with self._connection() as database:
                    for statement, row in pending:
                        database.execute(statement, row)

    def close(self) -> None:
        """Commit and disconnect. The next use connects again."""
        with self._lock:
            self.commit()
            if self._database:
                self._database.close()
                self._database = None

    def _owner(self, owner: Owner) -> Row:
        return owner.module, os.fsencode(os.path.relpath(owner.spec, self._folder.path))

    def _query(self, statement: str, *row: str | bytes) -> list[Row]:
        with self._lock:
            return self._connection().execute(statement, row).fetchall()

    def _write(self, statement: str, *row: str | bytes) -> None:
        with self._lock:
            self._pending.append((statement, row))

    def _connection(self) -> sqlite3.Connection:
        if not self._database:
            path = self._folder.state
            absent = self._read_only and not os.path.exists(path)
            self._database = _connect(":memory:" if absent else path) or _start_again(path)
        return self._database


def _connect(path: str) -> sqlite3.Connection | None:
    """None if the database is damaged."""
    database = sqlite3.connect(path, timeout=60, check_same_thread=False)
    try:
        database.executescript(_SCHEMA)
        if database.execute("PRAGMA quick_check").fetchall() == [("ok",)]:
            return database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
    database.close()
    return None


def _start_again(path: str) -> sqlite3.Connection:
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.unlink(path + suffix)
    database = _connect(path)
    assert database
    return database
