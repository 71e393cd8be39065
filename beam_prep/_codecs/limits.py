"""Sizes past which input is refused before it can exhaust memory. All are far above real data."""

IMAGE_PIXELS = 170_000_000
IMAGE_FILE_BYTES = 1 << 30
SAMPLE_ANNOTATION_BYTES = 16 << 20
"""One XML or label file; also a class file."""
YAML_BYTES = 2 << 20
"""Lower, because parsing YAML takes hundreds of times a file's size in memory."""
DATASET_ANNOTATION_BYTES = 4 << 30
"""A COCO file, a list file or an index."""
NESTING = 64
DOCUMENT_NODES = 1_000_000
"""Elements and attributes in one XML file; values in a YAML file, with aliases written out."""
POLYGON_POINTS = 100_000
"""In one object."""
SEGMENTATION_BYTES = 16 << 20
"""One object's outline as JSON."""
