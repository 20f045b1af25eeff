"""The native back end: lower ops to tasks, fuse the tasks into kernels, and emit LLVM IR."""
