"""Files within files: zips, tars, Parquet cells and LMDB records."""
