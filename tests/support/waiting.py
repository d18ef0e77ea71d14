"""Waiting for something to happen, never for time to pass."""

import time

import psutil


def eventually(condition, seconds=60):
    """The first true value of `condition`."""
    give_up = time.monotonic() + seconds
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < give_up, f"it did not happen within {seconds} s"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
