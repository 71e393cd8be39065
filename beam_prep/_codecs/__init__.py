"""Turning files' bytes into images, text and documents, within stated limits."""
