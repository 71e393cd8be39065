"""The arithmetic on pixels, boxes and outlines that operations and arrangements share."""
