"""From encoded batches to shards, receipts and the manifest."""
