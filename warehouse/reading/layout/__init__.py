"""Which rows of a table count, once its layout is undone."""
