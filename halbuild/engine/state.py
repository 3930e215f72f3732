"""What a build folder remembers: each task's record, its outputs, and the digests of files.

SQLite in WAL mode, committed as tasks end, so a killed build keeps its finished work. doit's own
stores are written once, at exit, and can be left corrupt. All of it can be found out again, so a
damaged row counts as missing, and a damaged database as empty.
"""

import errno
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

import msgspec

from halbuild.engine.folder import BuildFolder
from halbuild.engine.history import Run
from halbuild.engine.snapshot import Stamp
from halbuild.model.action import Digest, Owner, Record

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS tasks (name BLOB PRIMARY KEY, value BLOB, module TEXT, spec BLOB);
CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS outputs (name TEXT PRIMARY KEY, module TEXT, spec BLOB);
CREATE TABLE IF NOT EXISTS runs (name BLOB PRIMARY KEY, build REAL, value BLOB, earlier BLOB);
CREATE TABLE IF NOT EXISTS tools (name BLOB PRIMARY KEY, value BLOB);
"""
_ADD_RUN = """INSERT INTO runs VALUES (?1, ?2, ?3, NULL) ON CONFLICT (name) DO UPDATE
SET earlier = CASE build WHEN ?2 THEN earlier ELSE value END, build = ?2, value = ?3"""
_OWNED = "(module = ? OR spec = ?)"  # either can be renamed
_COMMIT_SECONDS = 0.1
_NOT_DAMAGE = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
    sqlite3.SQLITE_CANTOPEN: errno.EIO,
    sqlite3.SQLITE_PERM: errno.EACCES,
}
_RECORD = msgspec.msgpack.Decoder(Record)

Row = tuple[str | bytes | float, ...]


class State:
    """Safe for threads. Writes are held back until `commit`, so that transactions stay short."""

    def __init__(self, folder: BuildFolder, *, read_only: bool = False) -> None:
        self._folder = folder
        self._read_only = read_only
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._pending: list[tuple[str, Row]] = []
        self._committed = 0.0
        self._tables: dict[str, dict[bytes, bytes]] = {}
        self._owners: dict[Owner, Row] = {}

    def read_all(self) -> None:
        """For a build that will ask about everything, while no other process writes."""
        for table in ("tasks", "files"):
            self._tables[table] = dict(self._query(f"SELECT name, value FROM {table}"))

    def record(self, task: str) -> Record | None:
        with suppress(msgspec.DecodeError):  # missing, or of another version
            return _RECORD.decode(self._get("tasks", task))
        return None

    def set_record(self, task: str, owner: Owner, record: Record) -> None:
        self._put("tasks", task, msgspec.msgpack.encode(record), *self._owner(owner))

    def add_run(self, task: str, run: Run) -> None:
        self._write(_ADD_RUN, os.fsencode(task), run.build, msgspec.msgpack.encode(run))

    def runs(self, *, earlier: bool = False) -> dict[str, Run]:
        """Each task's last run, or the one that it had from an earlier build."""
        runs = {}
        for name, value in self._query(
            f"SELECT name, {'earlier' if earlier else 'value'} FROM runs"
        ):
            with suppress(msgspec.DecodeError, TypeError):
                runs[os.fsdecode(name)] = msgspec.msgpack.decode(value, type=Run)
        return runs

    def tools(self, digest: Digest) -> bytes:
        """The JSON that a recipe's digest of its tools stands for. Empty if it is not known."""
        return self._get("tools", digest)

    def set_tools(self, digest: Digest, description: bytes) -> None:
        self._put("tools", digest, description)

    def digest(self, path: str, stamp: Stamp) -> Digest | None:
        """The digest that a file had when it last had this stamp."""
        known, _, digest = self._get("files", path).rpartition(b" ")
        return digest.decode() if known == b"%d %d %d %d" % stamp else None

    def set_digest(self, path: str, stamp: Stamp, digest: Digest) -> None:
        self._put("files", path, b"%d %d %d %d %s" % (*stamp, digest.encode()))

    def claim(self, paths: Collection[str], owner: Owner) -> None:
        """Note files as halbuild's, before they are written, so that no kill leaves an orphan."""
        for path in paths:
            self._write("REPLACE INTO outputs VALUES (?, ?, ?)", path, *self._owner(owner))
        if paths:
            self.commit()

    def outputs(self, owner: Owner | None = None) -> set[str]:
        """The files under the build folder that one owner made, or that any did."""
        where, row = (_OWNED, self._owner(owner)) if owner else ("1", ())
        return {str(n) for (n,) in self._query(f"SELECT name FROM outputs WHERE {where}", *row)}

    def tasks(self, owner: Owner | None = None) -> set[str]:
        where, row = (_OWNED, self._owner(owner)) if owner else ("1", ())
        names = self._query(f"SELECT CAST(name AS BLOB) FROM tasks WHERE {where}", *row)
        return {os.fsdecode(name or b"") for (name,) in names}

    def forget_outputs(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._write("DELETE FROM outputs WHERE name = ?", path)
            self._write("DELETE FROM files WHERE name = ?", os.fsencode(self._folder / path))

    def forget_tasks(self, tasks: Iterable[str]) -> None:
        for task in tasks:
            self._write("DELETE FROM tasks WHERE name = ?", os.fsencode(task))
            self._write("DELETE FROM runs WHERE name = ?", os.fsencode(task))

    def moved(self, owner: Owner) -> None:
        """The module may have been another spec's."""
        for table in ("tasks", "outputs"):
            statement = f"UPDATE {table} SET spec = ?2 WHERE module = ?1 AND spec != ?2"
            self._write(statement, *self._owner(owner))

    def commit_soon(self) -> None:
        """A commit costs more than a small task does, so those that end together share one."""
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        def write(database: sqlite3.Connection) -> None:
            with database:
                for statement, row in self._pending:
                    database.execute(statement, row)

        with self._lock:
            if self._pending and not self._read_only:
                self._use(write)
                self._committed = time.monotonic()
            self._pending = []

    def close(self) -> None:
        """Commit and disconnect. The next use connects again."""
        with self._lock:
            try:
                self.commit()
            finally:
                self._disconnect()

    def _get(self, table: str, name: str) -> bytes:
        key = os.fsencode(name)
        if table in self._tables:
            sealed = self._tables[table].get(key)
        else:
            sealed = dict(self._query(f"SELECT 0, value FROM {table} WHERE name = ?", key)).get(0)
        intact = isinstance(sealed, bytes) and sealed[:4] == _checksum(key, value := sealed[4:])
        return value if intact else b""

    def _put(self, table: str, name: str, value: bytes, *others: str | bytes | float) -> None:
        key = os.fsencode(name)
        row = key, _checksum(key, value) + value, *others
        self._write(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    def _owner(self, owner: Owner) -> Row:
        if owner not in self._owners:
            spec = os.fsencode(os.path.relpath(owner.spec, self._folder.path))
            self._owners[owner] = owner.module, spec
        return self._owners[owner]

    def _query(self, statement: str, *row: str | bytes | float) -> Any:
        return self._use(lambda database: database.execute(statement, row).fetchall())

    def _write(self, statement: str, *row: str | bytes | float) -> None:
        with self._lock:
            self._pending.append((statement, row))

    def _use(self, work: Callable[[sqlite3.Connection], object], *, afresh: bool = False) -> Any:
        path = self._folder.state
        with self._lock:
            try:
                if not self._database:
                    absent = self._read_only and (afresh or not os.path.exists(path))
                    place = ":memory:" if absent else path
                    self._database = sqlite3.connect(place, timeout=60, check_same_thread=False)
                    self._database.executescript(_SCHEMA)
                return work(self._database)
            except (sqlite3.Error, UnicodeDecodeError) as error:
                number = _NOT_DAMAGE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
                self._disconnect()
                if number or afresh:
                    raise OSError(number or errno.EIO, str(error), path) from error
            for suffix in () if self._read_only else ("", "-wal", "-shm"):
                with suppress(FileNotFoundError):
                    os.unlink(path + suffix)
            self._tables.clear()
            return self._use(work, afresh=True)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None


def _checksum(name: bytes, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(name)).to_bytes(4)
