"""From an input to numbered batches of references, as plain functions."""
