"""Side-by-side benchmarks. Run `make bench`, or `python -m benchmarks SUITE...`."""
