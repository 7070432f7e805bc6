"""The controller as a guest in a platform's own operator, which is called the host. It needs no CRDs."""
