"""From files, frames and queries to an extract of counts. Cells are read as text and converted by their role.

formats, frames, database -> table -> stacked, outline, wide -> roles -> cells, dates -> counts | users -> extract
"""
