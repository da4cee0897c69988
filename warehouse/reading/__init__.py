"""From files, frames and queries to an extract of counts. Cells are read as text and converted by their role.

formats, text, database -> table -> header, wide, roles -> cells, dates -> counts | users -> extract
"""
