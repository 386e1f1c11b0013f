"""Kernels that lie below autograd, with PyTorch's signatures. The switch and the functions both call them."""
