"""Git worktrees for runs. Only the two questions that need no git process are imported here."""

from rotina.worktrees.layout import is_repository, protected_paths

__all__ = ["is_repository", "protected_paths"]
