"""Compares what was expected with the receipts, with no help from the scheduler."""
