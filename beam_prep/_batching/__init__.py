"""From references to numbered batches, as plain functions."""
