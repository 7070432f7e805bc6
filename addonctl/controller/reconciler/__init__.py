"""What happens to a key. Reconcilers read the caches, and never call each other back."""
