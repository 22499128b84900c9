"""Showing results: plots, the HTML report and the terminal's tables."""
