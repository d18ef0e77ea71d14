"""Takes what is in the outbox to people. Nothing here changes a run."""
