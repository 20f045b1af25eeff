"""Each module has `prepare(workload, variant)`, which gives a step and the batches to call it on."""
