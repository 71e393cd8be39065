"""Packs, and other people's shards."""
