"""A strict grammar for English and Portuguese: a phrase is understood whole or refused."""
