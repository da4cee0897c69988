"""Reading sources, and the DuckDB warehouse. All SQL lives here."""
