"""Running a recipe live, with the pipeline's own steps and workers of its own, without Beam."""
