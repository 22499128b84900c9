"""Files on disk: atomic writes, Parquet, digests, format versions and permissions."""
