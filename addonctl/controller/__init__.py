"""The controller: `manager.py` drives it by custom resources, and `embedded.py` by a host."""
