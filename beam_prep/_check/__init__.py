"""What `beam-prep check` finds out about a dataset."""
