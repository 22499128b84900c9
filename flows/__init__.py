"""The Prefect flows: pipeline, nightly and study."""
