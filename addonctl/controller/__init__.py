"""The reconcile loop, and what drives it: custom resources in `addonctl run`, a host's provider when embedded."""
