"""Hot loops, compiled by Numba. Python owns the memory; kernels only change it."""

from evenlex.process import reuse_freed_memory

reuse_freed_memory()
