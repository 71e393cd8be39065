"""Running a graph: on this machine's cores by default, or on whichever runner Beam is told."""
