"""LOMO, PCA and the metric learners."""
