"""Editing a dataset on its way through: merging, renaming, filtering, splitting and tiling."""
