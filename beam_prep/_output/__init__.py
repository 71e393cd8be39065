"""An output folder: writing it, owning it, and reading it back."""
