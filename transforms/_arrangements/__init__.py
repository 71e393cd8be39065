"""Arrangements: each turns finished samples into the fields that a model takes."""
