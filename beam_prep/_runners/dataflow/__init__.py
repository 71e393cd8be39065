"""Running on Dataflow."""
