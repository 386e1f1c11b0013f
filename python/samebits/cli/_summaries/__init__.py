"""A summary is what a command keeps of the rows that it has read. It can be merged, saved and reported."""
