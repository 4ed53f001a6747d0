"""Hot loops, compiled by Numba. Python owns the memory; kernels only change it."""
