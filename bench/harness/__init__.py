"""What every benchmark shares: finding it, timing and checking its cases, and keeping the records.

A benchmark yields cases. In Python it is a function without arguments that returns `Cases`, and in C++ it
starts with BENCHMARK. Its name is its folder's and its own, as in scatter/rows, and the first line of its
comment goes into the help. One whose own name starts with cpu needs no GPU.
"""
