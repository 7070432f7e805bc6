"""The only code that talks to Kubernetes. Objects go in and out as plain dicts."""
