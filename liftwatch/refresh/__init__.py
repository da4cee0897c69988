"""Brings the warehouse up to date: load the sources, redo what changed, log what is news."""
