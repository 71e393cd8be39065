"""From a batch of references to its fields: decode, augment and encode."""
