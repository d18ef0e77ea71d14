"""Tasks as Markdown files, the templates, the interview behind `rotina new`, and importers."""
