"""Watches. Each fills a cache and enqueues keys, and does nothing else."""
