"""Worked examples, which the tests and benchmarks also use."""
