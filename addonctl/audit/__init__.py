"""What other tools would destroy in a cluster. It only reads."""
