"""From an addon's source to objects. Helm and Kustomize only render; nothing here writes to a cluster."""
