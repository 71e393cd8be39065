"""The output folder: its manifest, who owns it, what is finished, and reading it back."""
