"""The loop: record what is due, admit what may start, finish what ended, recover what died."""
