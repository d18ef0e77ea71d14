"""A command whose children try every way to outlive it. Each writes its process id into a folder."""

from tests.support.waiting import eventually, is_alive

_CHILD = """sh -c 'trap "" TERM HUP; echo $$ > {0}.tmp; mv {0}.tmp {0}.pid; exec sleep 600'"""
_WAYS = {
    "plain": "{} &",
    "session": "setsid {} &",
    "orphan": "(setsid {} &) ;",
    "nohup": "nohup {} >/dev/null 2>&1 &",
    "scrubbed": "(env -i PATH=/usr/bin:/bin setsid {} </dev/null >/dev/null 2>&1 &) ;",
}


class Unruly:
    def __init__(self, folder, ways=tuple(_WAYS)):
        self._folder, self._ways = folder, ways

    def command(self, then="sleep 600"):
        children = [_WAYS[name].format(_CHILD.format(self._folder / name)) for name in self._ways]
        all_there = f"while [ $(ls {self._folder} | grep -c pid) -lt {len(children)} ]; do sleep 0.01; done;"
        return " ".join([*children, all_there, then])

    def pids(self):
        eventually(lambda: len(list(self._folder.glob("*.pid"))) == len(self._ways))
        return [int(path.read_text()) for path in self._folder.glob("*.pid")]

    def survivors(self):
        return list(filter(is_alive, self.pids()))
