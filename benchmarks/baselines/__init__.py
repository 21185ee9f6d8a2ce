"""The same work in other tools, each written to be as fast as that tool allows."""
