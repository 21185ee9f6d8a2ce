"""Agents for episodic problems."""
