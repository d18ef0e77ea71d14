"""Several homes on one ledger, and a loopback relay by which one of them can be cut off."""

import contextlib
import selectors
import socket
import threading

from rotina.config import Config
from rotina.ledger import hosts
from rotina.model.instants import SECOND
from rotina.model.quantities import parse_duration
from rotina.scheduler.scheduler import Scheduler
from rotina.team.lookout import Lookout
from tests.support.cli import Rotina
from tests.support.waiting import eventually
from tests.support.world import World


def name_home(home, name):
    home.mkdir(parents=True, exist_ok=True)
    (home / "host").write_text(name)


class Machine(Rotina):
    def __init__(self, root, name, ledger):
        super().__init__(root / name, ROTINA_AUTOSTART="0", **ledger)
        name_home(self.home, name)
        self.log_file = root / name / "worker.log"

    def spawn_worker(self, *labels):
        with open(self.log_file, "a") as log:
            return self.spawn("worker", *(f"--label={label}" for label in labels), stderr=log)

    def work(self, *labels):
        """A worker, once the others can see it."""
        process = self.spawn_worker(*labels)
        eventually(lambda: (host := hosts.this(self.context.db)) and host.pid == process.pid)
        return process

    def close(self):
        super().close()
        assert not self.log_file.exists() or "Traceback" not in self.log_file.read_text(), self.log_file.read_text()


class Crew:
    """Machines under one passed-in clock, whose schedulers tick only when the test says."""

    def __init__(self, root, ledger):
        self._root, self._ledger = root, ledger
        self.members = []

    def join(self, name, *labels, **settings):
        name_home(self._root / name / "rotina", name)
        world = World(self._root / name, **self._ledger)
        world.scheduler = Scheduler(world.db, name, Config(**settings), labels)
        world.lookout = Lookout(world.context.home, world.db)
        world.now = self.members[0].now if self.members else world.now
        self.members.append(world)
        return world

    def live(self, duration, *awake):
        """Time passes for all, and only those who are awake look at the ledger."""
        for _ in range(parse_duration(duration) // (5 * SECOND)):
            for world in self.members:
                world.now += 5 * SECOND
            for world in awake:
                world.tick()
                world.lookout.attend(world.now)


class Relay:
    """Passes connections on to a port. While cut, it passes nothing and closes nothing, as a dead network would."""

    def __init__(self, port):
        self.is_cut = False
        self.refuses = False  # the kind of outage that is noticed at once
        self.cut_after = None  # it cuts itself once it has passed these bytes on to the server
        self.drop_after = None  # it hangs up on the sender of these bytes, which the server still gets
        self._port = port
        self._door = socket.create_server(("127.0.0.1", 0))
        self.port = self._door.getsockname()[1]
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._door, selectors.EVENT_READ)
        self._lost = []
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def through(self, ledger):
        return {name: url.replace(f":{self._port}/", f":{self.port}/") for name, url in ledger.items()}

    def _run(self):
        while not self._is_closed:
            for key, _ in self._selector.select(0.02):
                if key.fileobj is self._door:
                    self._accept()
                elif key.fileobj.fileno() >= 0:
                    self._pass(key.fileobj, key.data)
            while self._lost and not self.is_cut:
                self._hang_up(*self._lost.pop())

    def _accept(self):
        near, _ = self._door.accept()
        try:
            far = socket.create_connection(("127.0.0.1", self._port))
        except OSError:
            near.close()
            return
        for one, other in ((near, far), (far, near)):
            one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(one, selectors.EVENT_READ, other)

    def _pass(self, one, other):
        if self.is_cut:
            self._selector.unregister(one)
            self._lost.append((one, other))
            return
        with contextlib.suppress(OSError):
            if not self.refuses and (data := one.recv(1 << 16)):
                other.sendall(data)
                if self.cut_after and self.cut_after in data:
                    self.is_cut, self.cut_after = True, None
                if not (self.drop_after and self.drop_after in data):
                    return
                self.drop_after = None
        self._hang_up(one, other)

    def _hang_up(self, *ends):
        for end in ends:
            with contextlib.suppress(KeyError, ValueError):
                self._selector.unregister(end)
            end.close()

    def close(self):
        self._is_closed = True
        self._thread.join()
        self._hang_up(*(key.fileobj for key in list(self._selector.get_map().values())))
        for ends in self._lost:
            self._hang_up(*ends)
        self._selector.close()
