"""Statuses, reports and Events: how they are worded, and the reconcilers that write them."""
