"""Pages, email and charts. The Python here words and measures; the Jinja in `html/` only lays out."""
