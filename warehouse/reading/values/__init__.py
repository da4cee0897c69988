"""SQL that converts a column by its role. The form is decided once, and a cell that doesn't fit it is an error."""
