"""Pure data: documents, YAML, identity, inventory, results and errors."""
