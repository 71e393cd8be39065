"""The other side of each comparison. Each module is run as a process of its own."""
