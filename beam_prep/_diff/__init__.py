"""`diff`: what has changed between two versions of a dataset."""
