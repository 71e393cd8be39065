"""The stage before planning: read, merge, inspect, split and edit. `stage` is its one door."""
