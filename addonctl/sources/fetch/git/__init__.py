"""Sources in Git: from a branch, a tag or a commit to an artifact, with no clone that lasts."""
