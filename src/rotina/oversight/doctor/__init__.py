"""Tries what a run depends on, and names the fix. It never calls a model."""
