"""Cells as tidy text."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice

from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.sql import listed, literal

USUAL_LABELS = 12
CURRENCY_CODES = r"USD|EUR|GBP|CHF|SEK|NOK|DKK|PLN|INR|JPY|CAD|AUD|kr|zł|Rs\.?|円|元|(R|US|CA?|AU?)\$"
WIDE_DIGITS = "".join(chr(0xFEE0 + ord(sign)) for sign in "0123456789.,")
MACROS = rf"""
    create macro uncoloured(cell) as regexp_replace(cell, '\x1b\[[0-9;]*m', '', 'g');
    create macro tidy(cell) as
        trim(regexp_replace(nfc_normalize(uncoloured(cell)), '[\s\p{{Z}}\x00\x{{200B}}\x{{FEFF}}]+', ' ', 'g'));
    create macro is_blank(cell) as
        coalesce(lower(tidy(cell)), '') in ('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '\n', '-', '–', '—');
    create macro bare_number(cell) as translate(
        regexp_replace(tidy(cell), ' ?({CURRENCY_CODES}|\p{{Sc}}) ?', ''), '−’''{WIDE_DIGITS}', '-  0123456789.,'
    );
    create macro bad_cell(suspect, cell) as error('bad cell ' || suspect || ':' || coalesce(cell, ''));
"""


def label(table: Table, column: int, *, lower: bool = False) -> str:
    """Trimmed text, or null."""
    cell = table.text(column)
    if table.types[column] in ("DOUBLE", "FLOAT"):  # whole numbers in a frame turn to floats beside a blank
        return f"nullif(regexp_replace({cell}, '\\.0$', ''), 'nan')"
    tidied = f"nullif({'lower' * lower}(tidy({cell})), '')"
    return f"if({is_usual(table, column, partial(_is_tidy, lower=lower))}, {cell}, {tidied})"


def is_usual(table: Table, column: int, test: Callable[[str], bool]) -> str:
    """Most cells are one of a few labels. Those that pass the test here need no slower one in SQL."""
    sample = table.sample[column] if column < len(table.header) else []
    labels = list(filter(test, islice(dict.fromkeys(sample), USUAL_LABELS)))
    return f"{table.text(column)} in ({listed(map(literal, labels))})" if labels else "false"


def _is_tidy(text: str, *, lower: bool) -> bool:
    return bool(re.fullmatch("[!-~]+( [!-~]+)*", text)) and (text == text.lower() or not lower)
