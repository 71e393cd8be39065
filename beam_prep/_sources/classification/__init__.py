"""Datasets with a class for each image, or with no labels."""
