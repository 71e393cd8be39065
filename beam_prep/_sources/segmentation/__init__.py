"""Datasets with a class mask for each image."""
