"""Requests between projects: the files that carry them, and the protocol that those files follow."""
