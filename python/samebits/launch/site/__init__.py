"""A folder for PYTHONPATH. Any Python may load these files, so they use the standard library alone."""
