"""Starting programs so that nothing they start can outlive them."""
