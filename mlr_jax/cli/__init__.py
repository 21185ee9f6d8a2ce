"""The `mlr-jax` command."""
