"""The controller: `manager.py` drives it by custom resources, and `embedded/` by a host."""
