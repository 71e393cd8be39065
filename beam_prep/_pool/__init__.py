"""Worker processes for work outside Beam: the loader's batches, and the dataset stage."""
