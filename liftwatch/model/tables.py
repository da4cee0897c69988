"""The tables that users get."""

import re

PUBLIC_TABLES = ("results", "experiments", "checks", "estimates", "switchpoints")
FORMULA = re.compile(r"^([=+\-@\t\r])")  # what makes a spreadsheet run a cell
INERT = r"'\1"  # its replacement, in Python and in SQL
