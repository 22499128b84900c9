"""From a URL, an archive or a folder to the image table and the split table."""
