"""The file that lets an interrupted run resume. docs/long-runs.md describes its format."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lazy_loader

from cladence import __version__
from cladence.base.errors import InputError, listed, note
from cladence.parallel.methods import FIRST, revisions

if TYPE_CHECKING:
    import sqlite3
else:
    sqlite3 = lazy_loader.load("sqlite3")

FORMAT = 1
APPLICATION_ID = int.from_bytes(b"clad", "big")
SECONDS_BETWEEN_COMMITS = 0.5
VERSION, METHODS = "the version of cladence", "the methods"
SQLITE_HEADER, OWNER_BYTES = b"SQLite format 3\0", slice(68, 72)
DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")
START_AGAIN = "To start again, delete it or use --restart."


@dataclass(frozen=True)
class Checkpoint:
    """A file that keeps finished tasks.

    Attributes:
        settings: All that the outcomes depend on, as plain JSON data under names that a user can read.
        optional: Whether to go on without the file if it cannot be used.
        methods: The revision of each method that makes the outcomes.
    """

    path: Path
    settings: Mapping[str, Any]
    optional: bool = False
    methods: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def in_folder(cls, folder: Path, settings: Mapping[str, Any]) -> Checkpoint:
        """An optional checkpoint among others, named after its settings."""
        # The first version named its files so, and later ones must find them.
        name = hashlib.sha256(json.dumps(["0.1.0", settings]).encode()).hexdigest()[:32]
        return cls(folder / f"{name}.sqlite", settings, optional=True)

    def made_by(self, *methods: str) -> Checkpoint:
        """The same file, for the work of some of the methods in `parallel.methods`."""
        return replace(self, methods=revisions(*methods))

    def discard(self) -> None:
        """Remove the file, even if damaged, unless another run is using it or it is not a checkpoint."""
        with suppress(OSError):
            in_use = self.path.is_file() and _failure(self.path, "PRAGMA user_version") == "SQLITE_BUSY"
            if not in_use and _is_checkpoint(self.path):
                self.path.unlink()


def _is_checkpoint(path: Path) -> bool:
    """By its first bytes, which can be read when SQLite finds the rest damaged."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(OWNER_BYTES.stop)
    return header.startswith(SQLITE_HEADER) and APPLICATION_ID.to_bytes(4).startswith(header[OWNER_BYTES])


def _failure(path: Path, query: str) -> str | None:
    """The name of SQLite's error in running a query, if there is one."""
    try:
        with closing(sqlite3.connect(path, timeout=0.2)) as database:
            database.execute(query).fetchall()
    except sqlite3.Error as error:
        return getattr(error, "sqlite_errorname", None)
    return None


class Journal:
    """The outcomes of finished tasks, by number. Without a database it keeps nothing."""

    def __init__(self, database: sqlite3.Connection | None = None) -> None:
        self._database, self._committed = database, 0.0
        rows = database.execute("SELECT number FROM outcomes") if database else ()
        self.earlier = frozenset(number for (number,) in rows)

    def recall(self, number: int) -> Any:
        assert self._database is not None
        (text,) = self._database.execute("SELECT json FROM outcomes WHERE number = ?", [number]).fetchone()
        return json.loads(text)

    def keep(self, outcomes: Mapping[int, Any]) -> None:
        if self._database is None:
            return
        rows = [(number, json.dumps(outcome)) for number, outcome in outcomes.items()]
        self._database.executemany("INSERT INTO outcomes VALUES (?, ?)", rows)
        if time.monotonic() - self._committed > SECONDS_BETWEEN_COMMITS:
            self._database.commit()
            self._committed = time.monotonic()


@contextmanager
def open_journal(checkpoint: Checkpoint | None) -> Iterator[Journal]:
    """SQLite's transactions keep the file whole whenever the run is killed."""
    database = None if checkpoint is None else _connect_if_possible(checkpoint)
    if checkpoint is None or database is None:
        yield Journal()
        return
    with closing(database):
        try:
            yield Journal(database)
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise _unusable(checkpoint, error) from None
        finally:
            with suppress(sqlite3.Error):
                database.commit()


def _connect_if_possible(checkpoint: Checkpoint) -> sqlite3.Connection | None:
    try:
        return _connect(checkpoint)
    except InputError as error:
        if not checkpoint.optional:
            raise
        note(f"This run cannot be resumed if it is interrupted. {error}")
        return None


def _connect(checkpoint: Checkpoint) -> sqlite3.Connection:
    database = None
    try:
        checkpoint.path.parent.mkdir(parents=True, exist_ok=True)
        _discard_if_damaged(checkpoint)
        database = sqlite3.connect(checkpoint.path, timeout=0.2)
        # The lock lasts until the file is closed, so that two runs cannot share it.
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("BEGIN EXCLUSIVE")
        _create_or_check(database, checkpoint)
        database.commit()
    except (OSError, sqlite3.Error, InputError) as error:
        if database is not None:
            database.close()
        raise error if isinstance(error, InputError) else _unusable(checkpoint, error) from None
    return database


def _discard_if_damaged(checkpoint: Checkpoint) -> None:
    path, read_all = checkpoint.path, "SELECT sum(length(json)) FROM outcomes"
    if path.is_file() and _failure(path, read_all) in DAMAGED and _is_checkpoint(path):
        checkpoint.discard()
        note(f"The checkpoint {path} was damaged, so its work is done again.")


def _create_or_check(database: sqlite3.Connection, checkpoint: Checkpoint) -> None:
    settings = {name: json.dumps(value, sort_keys=True) for name, value in checkpoint.settings.items()}
    makers = {VERSION: json.dumps(__version__), METHODS: json.dumps(checkpoint.methods, sort_keys=True)}
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {FORMAT}")
        database.execute("CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT NOT NULL)")
        database.execute("CREATE TABLE outcomes (number INTEGER PRIMARY KEY, json TEXT NOT NULL)")
        database.executemany("INSERT INTO settings VALUES (?, ?)", (makers | settings).items())
    if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
        raise InputError(f"{checkpoint.path} is not a cladence checkpoint. Choose another place.")
    if (found := database.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
        raise InputError(
            f"{checkpoint.path} has format {found}, and this cladence reads format {FORMAT}. {START_AGAIN}"
        )
    stored = dict(database.execute("SELECT name, json FROM settings"))
    stored.pop(VERSION, None)
    methods = stored.pop(METHODS, json.dumps(dict.fromkeys(checkpoint.methods, FIRST), sort_keys=True))
    if changed := [name for name in settings | stored if settings.get(name) != stored.get(name)]:
        raise InputError(
            f"{checkpoint.path} belongs to a run with other inputs or options "
            f"(what differs: {listed(changed)}). {START_AGAIN}"
        )
    if methods != makers[METHODS]:
        database.execute("DELETE FROM outcomes")
        database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", makers.items())
        note("The saved work was made by a version of cladence with another method, so it is done again.")


def _unusable(checkpoint: Checkpoint, error: Exception) -> InputError:
    if (name := getattr(error, "sqlite_errorname", "")) == "SQLITE_BUSY":
        return InputError(f"Another run is using the checkpoint {checkpoint.path}.")
    advice = f" {START_AGAIN}" if name == "SQLITE_CORRUPT" or isinstance(error, json.JSONDecodeError) else ""
    cause = getattr(error, "strerror", error)
    return InputError(f"Cannot use the checkpoint {checkpoint.path}: {cause}.{advice}")
