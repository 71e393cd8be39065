"""A loader's cache of decoded images and masks, and of the files that it fetched from a bucket."""
