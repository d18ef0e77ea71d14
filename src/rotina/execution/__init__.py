"""One run, as named steps: prepare, gate, workspace, action, check, clean-up."""
