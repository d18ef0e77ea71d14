"""Watching the watcher: notifications, the watchdog, service units, doctor and verify."""
