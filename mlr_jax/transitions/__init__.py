"""Classes of transition kernels, and how value-targeted regression fits each."""
