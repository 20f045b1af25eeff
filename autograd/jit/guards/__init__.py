"""Guards: the tests that tell whether a recording still describes the step."""
