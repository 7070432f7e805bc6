"""What Helm, Flux, Argo CD, OLM and KKP store, and what each would delete. Pure: objects in, verdicts out."""
