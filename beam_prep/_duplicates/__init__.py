"""Finding copies of images: fingerprints, the links between them, and the groups they make."""
