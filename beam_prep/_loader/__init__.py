"""Training from a source or a pack as it runs: the same steps as a job, without Beam."""
