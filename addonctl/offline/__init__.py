"""What can be known of documents with no cluster, for `validate` and `render`."""
