"""A throw-away PostgreSQL server on loopback, and empty ledgers in it."""

import atexit
import contextlib
import functools
import glob
import itertools
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from rotina.home import Home
from rotina.ledger.schema import open_ledger
from tests.support.waiting import eventually

PASSWORD = "sesame-4711"
_EMPTY_IT = """DO $$ DECLARE name text; BEGIN
    SET LOCAL session_replication_role = replica;
    FOR name IN SELECT tablename FROM pg_tables
                WHERE schemaname = 'rotina' AND tablename NOT IN ('ledger_format', 'clock') LOOP
        EXECUTE format('DELETE FROM rotina.%I', name);
    END LOOP;
    UPDATE rotina.clock SET latest = 0;
    PERFORM setval(seqrelid, 1, false) FROM pg_sequence;
END $$"""


def _program(name):
    found = glob.glob(f"/usr/lib/postgresql/*/bin/{name}")
    return max(found, key=lambda path: int(path.split("/")[4])) if found else name


def _free_port():
    """Below the range of outgoing connections, which could otherwise take it during a restart."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port


class Postgres:
    def __init__(self, *, durable=False):
        self._folder = Path(tempfile.mkdtemp(prefix="rotina-postgres-", dir="/var/tmp"))
        self._as_owner = {"cwd": self._folder, "env": {"PATH": os.environ["PATH"]}}
        self._numbers = itertools.count(1)
        (self._folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            self._as_owner.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
            for path in (self._folder, self._folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        options = "-D data -U admin -A md5 --pwfile password -E UTF8 --no-locale --no-sync".split()
        subprocess.run([_program("initdb"), *options], check=True, stdout=subprocess.DEVNULL, **self._as_owner)
        self.port = _free_port()
        self._settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", "timezone=UTC"]
        self._settings += [] if durable else ["fsync=off", "full_page_writes=off", "shared_buffers=32MB"]
        self._start()
        self._admin.execute(f"CREATE ROLE rotina LOGIN PASSWORD '{PASSWORD}'")

    def url(self, database, role="rotina"):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, settings=""):
        """The variables that select a database with nothing in it."""
        name = f"team{next(self._numbers)}"
        self._admin.execute(f"CREATE DATABASE {name} OWNER rotina TEMPLATE template0 {settings}")
        return {"ROTINA_DATABASE_URL": self.url(name)}

    def new_ledger(self):
        """The variables that select an empty ledger. It is the last one, emptied, which costs a tenth of a new one."""
        self._cleaner = self._cleaner or psycopg.connect(
            self._ledger["ROTINA_DATABASE_URL"], user="admin", autocommit=True
        )
        self._cleaner.execute(_EMPTY_IT)
        return dict(self._ledger)

    @functools.cached_property
    def _ledger(self):
        variables = self.new_database()
        with tempfile.TemporaryDirectory() as home:
            open_ledger(Home.at(home), variables).close()
        return variables

    def _start(self):
        argv = [_program("postgres"), "-D", "data", *(f"--{setting}" for setting in self._settings)]
        if shutil.which("setpriv"):  # so that it ends with a test process that is killed
            argv = ["setpriv", "--pdeathsig", "QUIT", *argv]
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(argv, stdout=log, stderr=log, **self._as_owner)
        self._admin, self._cleaner = eventually(self._connect), None

    def _connect(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with contextlib.suppress(psycopg.OperationalError):
            return psycopg.connect(self.url("postgres", "admin"), autocommit=True)

    def _crash(self):
        """With no checkpoint, so the next start recovers from the log."""
        for connection in filter(None, (self._admin, self._cleaner)):
            connection.close()
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextlib.contextmanager
    def down(self):
        self._crash()
        try:
            yield
        finally:
            self._start()

    def close(self):
        self._crash()
        shutil.rmtree(self._folder)


@functools.cache
def shared_server():
    """One for each test process."""
    server = Postgres()
    atexit.register(server.close)
    return server
