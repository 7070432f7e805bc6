"""Benchmarks against real API servers. docs/performance.md has the method and the figures."""
