"""Runs coding agents and commands on a schedule, with a receipt for every occurrence.

with rotina.connect() as home:
    home.add("disk", when="every 10m", no_project=True, command="df -h /")
    print(home.run("disk").summary)
"""

# The command line passes through this file, so it imports nothing, not even `typing`, until a name is asked for.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from rotina.api import *  # noqa: F403
else:

    def __getattr__(name):
        # A submodule that is not yet imported is first looked for here.
        if name in ("connect", "__all__") or name[:1].isupper():
            from rotina import api

            if name == "__all__" or name in api.__all__:
                return getattr(api, name)
        raise AttributeError(f"module 'rotina' has no attribute '{name}'")

    def __dir__():
        return sorted({*globals(), *__getattr__("__all__")})
