"""The entry points: check the input, pick the back end, run, and wrap the result."""
