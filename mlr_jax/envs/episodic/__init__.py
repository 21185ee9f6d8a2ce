"""Episodic problems with finitely many states."""
