"""The running result of each command. All arithmetic is done by accumulators."""
