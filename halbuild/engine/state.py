"""The database in which a build folder remembers its tasks and files.

It is SQLite in WAL mode, committed as tasks end, so a killed build keeps its finished work. All of
it can be found out again, so a damaged row counts as missing, and a damaged database as empty.
"""

import errno
import hashlib
import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any, Literal, NoReturn

import msgspec

from halbuild.engine.folder import BuildFolder
from halbuild.engine.keys import Run
from halbuild.host.files import Stamp
from halbuild.model.action import Digest, Owner, Record

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
-- Each task's record and its last two runs; each file's stamp and digest; the files that halbuild
-- wrote; and what each digest of tools stands for.
CREATE TABLE IF NOT EXISTS tasks (name BLOB PRIMARY KEY, value BLOB, module TEXT, spec BLOB);
CREATE INDEX IF NOT EXISTS tasks_by_owner ON tasks (module, spec, name);
CREATE TABLE IF NOT EXISTS runs (name BLOB PRIMARY KEY, build REAL, value BLOB, earlier BLOB);
CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS outputs (name TEXT PRIMARY KEY, module TEXT, spec BLOB);
CREATE TABLE IF NOT EXISTS tools (name BLOB PRIMARY KEY, value BLOB);
-- The index, which counts only while the file of stamps does: each planning task's tasks and edges,
-- each task's definition, each file's tasks, and the tasks that a build has yet to look at.
CREATE TABLE IF NOT EXISTS plans (name BLOB PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS actions (name BLOB PRIMARY KEY, value BLOB);
-- Thousands of tasks use the same few sets of files, so each set is stored once, under its hash.
CREATE TABLE IF NOT EXISTS uses (name BLOB PRIMARY KEY, files BLOB) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS uses_by_files ON uses (files);
CREATE TABLE IF NOT EXISTS sets (file BLOB, files BLOB, PRIMARY KEY (file, files)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS dirty (name BLOB PRIMARY KEY);
"""
_INDEX = ("plans", "actions", "uses", "dirty")
_ADD_RUN = """INSERT INTO runs VALUES (?, ?, ?, NULL) ON CONFLICT (name) DO UPDATE
SET earlier = CASE build WHEN excluded.build THEN earlier ELSE value END,
build = excluded.build, value = excluded.value"""
_USERS = "SELECT file, name FROM sets JOIN uses USING (files) WHERE file"
_OWNED = "(module = ? OR spec = ?)"  # Either of them can be renamed.
_COMMIT_SECONDS = 0.25
_NAMES_PER_QUERY = 500
_NOT_DAMAGE = {
    sqlite3.SQLITE_FULL: errno.ENOSPC,
    sqlite3.SQLITE_IOERR: errno.EIO,
    sqlite3.SQLITE_BUSY: errno.EBUSY,
    sqlite3.SQLITE_CANTOPEN: errno.EIO,
    sqlite3.SQLITE_PERM: errno.EACCES,
}
_RECORD = msgspec.msgpack.Decoder(Record)

Table = Literal["tasks", "files", "tools", "plans", "actions"]
Row = tuple[str | bytes | float, ...]


class DamagedIndex(OSError):
    """Part of the index is lost, so the build must begin again without it."""


class State:
    """Safe for threads. Writes wait for `commit`, and a read does not see them until then."""

    def __init__(self, folder: BuildFolder, *, read_only: bool = False) -> None:
        self.folder = folder
        self.was_damaged = False
        self._read_only = read_only
        self._lock = threading.RLock()
        self._database: sqlite3.Connection | None = None
        self._pending: list[tuple[str, Iterable[Row]]] = []
        self._committed = 0.0
        self._owners: dict[Owner, Row] = {}
        self._sets: dict[tuple[str, ...], bytes] = {}

    def get(self, table: Table, name: str) -> bytes:
        """Empty if the row is missing or damaged."""
        return self.get_all(table, [name]).get(name, b"")

    def get_all(self, table: Table, names: Iterable[str]) -> dict[str, bytes]:
        keys = {_encode(name): name for name in names}
        return {
            keys[key]: value[4:]
            for key, value in self._select(f"SELECT name, value FROM {table} WHERE name", keys)
            if key in keys and type(value) is bytes and value[:4] == _checksum(key, value[4:])
        }

    def put_all(self, table: Table, values: Iterable[tuple[str, bytes]]) -> None:
        """`values` is not read until the next commit."""
        self._write(f"REPLACE INTO {table} VALUES (?, ?)", (_row(*each) for each in values))

    def records(self, tasks: Iterable[str]) -> dict[str, Record]:
        records = {}
        for task, value in self.get_all("tasks", tasks).items():
            with suppress(msgspec.DecodeError):  # Another version wrote it.
                records[task] = _RECORD.decode(value)
        return records

    def set_record(self, task: str, owner: Owner, record: Record, run: Run | None) -> None:
        row = _row(task, msgspec.msgpack.encode(record))
        self._write("REPLACE INTO tasks VALUES (?, ?, ?, ?)", [(*row, *self._owner(owner))])
        if run:
            self._write(_ADD_RUN, [(row[0], run.build, msgspec.msgpack.encode(run))])

    def runs(self, *, earlier: bool = False) -> dict[str, Run]:
        """Each task's last run, or the one that it had in an earlier build."""
        runs, column = {}, "earlier" if earlier else "value"
        for name, value in self._query(f"SELECT name, {column} FROM runs"):
            with suppress(msgspec.DecodeError, TypeError):
                runs[_decode(name)] = msgspec.msgpack.decode(value, type=Run)
        return runs

    def file(self, name: str) -> tuple[Stamp, Digest | None] | None:
        """The stamp and the digest that a file had when it was last looked at."""
        if not (value := self.get("files", name)):
            return None
        mtime, ctime, size, inode, digest = value.decode().split(" ")
        return (int(mtime), int(ctime), int(size), int(inode)), digest or None

    def set_file(self, name: str, stamp: Stamp, digest: Digest | None) -> None:
        self.put_all("files", [(name, b"%d %d %d %d %s" % (*stamp, (digest or "").encode()))])

    def claim(self, paths: Collection[str], owner: Owner) -> None:
        """Note files as halbuild's before they are written, so that no kill leaves an orphan."""
        if paths:
            rows = [(path, *self._owner(owner)) for path in paths]
            self._write("REPLACE INTO outputs VALUES (?, ?, ?)", rows)
            self.commit()

    def other_specs(self, paths: Collection[str], owner: Owner) -> set[str]:
        """The specs, other than this owner's, that made any of these outputs."""
        rows = self._select("SELECT CAST(spec AS BLOB) FROM outputs WHERE name", paths)
        specs = {spec for (spec,) in rows} - {self._owner(owner)[1], None}
        return {os.path.normpath(self.folder / _decode(spec)) for spec in specs}

    def outputs(self, owner: Owner | None = None) -> set[str]:
        """The files under the build folder that one owner made, or that any did."""
        return self._names("outputs", owner)

    def tasks(self, owner: Owner | None = None) -> set[str]:
        return self._names("tasks", owner)

    def forget_outputs(self, paths: Collection[str]) -> None:
        self._write("DELETE FROM outputs WHERE name = ?", [(path,) for path in paths])
        self._delete(["files"], [self.folder / path for path in paths])

    def forget_tasks(self, tasks: Collection[str]) -> None:
        self._delete(["tasks", "runs"], tasks)

    def set_spec(self, owner: Owner) -> None:
        """A module may have moved here from another spec."""
        module, spec = self._owner(owner)
        for table in ("tasks", "outputs"):
            statement = f"UPDATE {table} SET spec = ? WHERE module = ? AND spec != ?"
            self._write(statement, [(spec, module, spec)])

    def plans(self) -> set[str]:
        return self._names("plans")

    def dirty(self) -> set[str]:
        return self._names("dirty")

    def set_dirty(self, tasks: Iterable[str]) -> None:
        self._write("DELETE FROM dirty", [()])
        self._write("INSERT INTO dirty VALUES (?)", [(_encode(task),) for task in tasks])

    def users(self, files: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each of these files, paired with each task that read or wrote it."""
        rows = self._select(_USERS, list(map(_encode, files)))
        return ((_decode(file), _decode(task)) for file, task in rows)

    def used_files(self) -> set[str]:
        with self._lock:
            self._write("DELETE FROM sets WHERE files NOT IN (SELECT files FROM uses)", [()])
            self.commit()
            self._sets.clear()
        return {_decode(file) for (file,) in self._query("SELECT DISTINCT file FROM sets")}

    def set_uses(self, task: str, files: tuple[str, ...]) -> None:
        with self._lock:
            if not (id := self._sets.get(files)):
                id = self._sets[files] = hashlib.sha256(ascii(files).encode()).digest()[:16]
                self._write("REPLACE INTO sets VALUES (?, ?)", [(_encode(f), id) for f in files])
            self._pending.append(("REPLACE INTO uses VALUES (?, ?)", [(_encode(task), id)]))

    def drop_from_index(self, tasks: Collection[str]) -> None:
        self._delete(_INDEX, tasks)

    def clear_index(self) -> None:
        for table in _INDEX:
            self._write(f"DELETE FROM {table}", [()])

    def abandon_index(self) -> NoReturn:
        """Not every caller can begin again, so this also keeps the next build from the index."""
        self.was_damaged = True
        self._delete_stamps()
        raise DamagedIndex(errno.EIO, "the state is damaged; build again", self.folder.state)

    def commit_soon(self) -> None:
        """A commit costs more than a small task does, so tasks that end together share one."""
        if time.monotonic() - self._committed > _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        def write(database: sqlite3.Connection) -> None:
            with database:
                for statement, same in groupby(pending, key=lambda each: each[0]):
                    database.executemany(statement, (row for _, rows in same for row in rows))

        with self._lock:
            pending, self._pending = self._pending, []
            if pending and not self._read_only:
                if not self._committed:
                    self._delete_stamps()
                self._committed = time.monotonic()
                try:
                    self._use(write)
                except BaseException:
                    self.was_damaged = True  # The index lacks these rows.
                    raise

    def close(self) -> None:
        with self._lock:
            try:
                self.commit()
            finally:
                self._disconnect()

    def _delete_stamps(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.folder.stamps)

    def _names(self, table: str, owner: Owner | None = None) -> set[str]:
        where, row = (_OWNED, self._owner(owner)) if owner else ("1", ())
        names = self._query(f"SELECT CAST(name AS BLOB) FROM {table} WHERE {where}", *row)
        return {_decode(name or b"") for (name,) in names}

    def _delete(self, tables: Iterable[str], names: Collection[str]) -> None:
        for table in tables if names else ():
            self._write(f"DELETE FROM {table} WHERE name = ?", [(_encode(n),) for n in names])

    def _owner(self, owner: Owner) -> Row:
        if owner not in self._owners:
            spec = owner.spec and os.path.relpath(owner.spec, self.folder.path)
            self._owners[owner] = owner.module, _encode(spec)
        return self._owners[owner]

    def _select(self, statement: str, keys: Collection[str | bytes]) -> Iterator[Any]:
        """The rows of a statement that ends in a column, where that column is one of the keys."""
        every = list(keys)
        for start in range(0, len(every), _NAMES_PER_QUERY):
            some = every[start : start + _NAMES_PER_QUERY]
            yield from self._query(f"{statement} IN ({','.join('?' * len(some))})", *some)

    def _query(self, statement: str, *row: str | bytes | float) -> Any:
        return self._use(lambda database: database.execute(statement, row).fetchall())

    def _write(self, statement: str, rows: Iterable[Row]) -> None:
        with self._lock:
            self._pending.append((statement, rows))

    def _use(self, work: Callable[[sqlite3.Connection], object], *, afresh: bool = False) -> Any:
        path = self.folder.state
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
            self.was_damaged = True
            for suffix in () if self._read_only else ("", "-wal", "-shm"):
                with suppress(FileNotFoundError):
                    os.unlink(path + suffix)
            return self._use(work, afresh=True)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None


def _encode(name: str) -> bytes:
    """A path need not be valid text, so names are stored as bytes."""
    return name.encode(errors="surrogateescape")


def _decode(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def _row(name: str, value: bytes) -> tuple[bytes, bytes]:
    key = _encode(name)
    return key, _checksum(key, value) + value


def _checksum(name: bytes, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(name)).to_bytes(4)
