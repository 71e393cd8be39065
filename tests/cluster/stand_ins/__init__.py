"""Stand-ins for S3, GCS and Dataflow on loopback, over TLS, that want a token and fail on request.

They follow the vendors' documents, so they are a second opinion on the services and no more.
"""
