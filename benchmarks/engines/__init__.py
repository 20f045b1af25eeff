"""Each module has `prepare(workload, variant)`, which gives a step and its batches."""
