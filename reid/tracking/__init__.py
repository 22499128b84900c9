"""All that talks to MLflow: runs, the registry and its champions."""
