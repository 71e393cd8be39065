"""The work of each pipeline step as plain functions, which know nothing of Beam."""
