"""Files, frames and queries, each opened as a table."""
