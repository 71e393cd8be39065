"""The data model: what flows through the pipeline, and the arithmetic that orders it."""
