"""Turning files' bytes into pictures, text and documents, within stated limits."""
