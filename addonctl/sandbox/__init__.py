"""A real local control plane, for the demo, the tests and trying things out."""
