"""Each kind of code, presented to the one checker as a `Program` and its `Call`s."""
