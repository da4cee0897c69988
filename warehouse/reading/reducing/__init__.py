"""Rows of counts, users or events, reduced to counts by day."""
