"""Prometheus metrics, in the registry that the caller gives. Nothing is registered globally."""
