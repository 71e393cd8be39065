"""A job: a recipe, an input, an output and settings, checked together."""
