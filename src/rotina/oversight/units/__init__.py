"""Has the system's service manager keep the scheduler and the watchdog going."""
