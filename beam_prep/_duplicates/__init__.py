"""Finding copies of pictures: fingerprints, the links between them, and the groups they make."""
