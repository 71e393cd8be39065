"""Amazon S3 and Google Cloud Storage."""
