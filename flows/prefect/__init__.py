"""Prefect's settings, servers and schedules."""
