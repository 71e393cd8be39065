"""PASCAL VOC's boxes and masks."""
