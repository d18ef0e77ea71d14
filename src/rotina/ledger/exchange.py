"""An exchange kept in the ledger: the same files under the same paths, with no folder to share."""

import errno
import io
from collections.abc import Callable, Mapping
from typing import IO, Any

from rotina.ledger import tasks
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.limits import MEGABYTE

MAX_FILE_BYTES = 100 * MEGABYTE

_INSERT = "INSERT INTO exchange_files (path, content, written_at) VALUES (?, ?, ?) ON CONFLICT (path) DO"
_UNDER = "FROM exchange_files WHERE path > ? AND path < ?"


class LedgerStore:
    root = None

    def __init__(self, db: Database) -> None:
        self._db = db

    def tree(self, folder: str, depth: int) -> dict[str, Any]:
        """A folder is only the start of some paths, so one that holds nothing is empty, never missing."""
        if folder:
            paths = self._db.column(f"SELECT path {_UNDER}", *_bounds(folder))
        else:
            paths = self._db.column("SELECT path FROM exchange_files")
        top: dict[str, Any] = {}
        for path in paths:
            *above, name = path.removeprefix(f"{folder}/").split("/")
            node = top
            for each in above[:depth]:
                node[each] = node.get(each) or {}
                node = node[each]
            if len(above) < depth:
                node.setdefault(name, None)
        return top

    def open(self, path: str) -> IO[bytes]:
        content = None if "\0" in path else self._db.value("SELECT content FROM exchange_files WHERE path = ?", path)
        if content is None:
            raise FileNotFoundError(errno.ENOENT, "No such file", path)
        return io.BytesIO(content)

    def replace(self, path: str, content: IO[bytes]) -> None:
        self._insert(path, content, "UPDATE SET content = excluded.content, written_at = excluded.written_at")

    def create(self, path: str, content: IO[bytes]) -> bool:
        return self._insert(path, content, "NOTHING")

    def create_folder(self, folder: str, files: Mapping[str, Callable[[], IO[bytes]]]) -> bool:
        with self._db.write():
            if self._db.value(f"SELECT 1 {_UNDER} LIMIT 1", *_bounds(folder)):
                return False
            for path, opener in files.items():
                with opener() as content:
                    self.create(f"{folder}/{path}", content)
        return True

    def remove_folder(self, folder: str) -> None:
        with self._db.write():
            self._db.execute(f"DELETE {_UNDER}", *_bounds(folder))

    def _insert(self, path: str, content: IO[bytes], if_there: str) -> bool:
        data = bytearray()
        while block := content.read(MEGABYTE):
            data += block
            if len(data) > MAX_FILE_BYTES:
                limit = f"over the ledger's limit of {MAX_FILE_BYTES // MEGABYTE} MB a file; use --exchange DIR"
                raise OSError(errno.EFBIG, limit, path)
        with self._db.write():
            return bool(self._db.rows(f"{_INSERT} {if_there} RETURNING 1", path, data, self._db.now()))


def _bounds(folder: str) -> tuple[str, str]:
    return f"{folder}/", f"{folder}0"  # "0" follows "/"


def was_let_out(db: Database, run_id: int) -> bool:
    """Whether a person allowed a run something beyond its sandbox."""
    sql = """SELECT 1 FROM approvals a JOIN runs r ON r.task_id = a.task_id AND r.id = a.run_id
             WHERE r.id = ? AND a.decision = 'allowed' LIMIT 1"""
    return bool(db.value(sql, run_id))


def written_since(db: Database, instant: int) -> set[tuple[int, str]]:
    rows = db.rows("SELECT written_at, path FROM exchange_files WHERE written_at >= ?", instant)
    return {(at, path) for at, path in rows}


def parties(db: Database) -> list[StoredTask]:
    """The tasks that consume or collect."""
    mentioning = "t.state != 'deleted' AND (d.body LIKE ? OR d.body LIKE ?)"
    found = [task for task in tasks.where(db, mentioning, '%"consume"%', '%"collect"%') if task.is_sound]
    return [task for task in found if task.definition.options.consume or task.definition.options.collect]
