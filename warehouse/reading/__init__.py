"""From files, frames and queries to an extract of counts. Cells are read as text and converted by their role.

`extract` runs the steps: opening -> layout -> guessing (the roles) -> values -> reducing
"""
