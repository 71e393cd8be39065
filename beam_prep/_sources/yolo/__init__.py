"""The YOLO family's label files."""
