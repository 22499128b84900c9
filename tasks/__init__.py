"""One thin module for each stage: a typed plan in, calls to the library, files out."""
