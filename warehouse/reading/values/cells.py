"""Cells as tidy text."""

from liftwatch.warehouse.reading.table import Table
from liftwatch.warehouse.sql import listed, literal

CURRENCY_CODES = "USD|EUR|GBP|CHF|SEK|NOK|DKK|PLN|kr|zł|R\\$|US\\$"
WIDE_DIGITS = "".join(chr(0xFEE0 + ord(sign)) for sign in "0123456789.,")
MACROS = rf"""
    create macro uncoloured(cell) as regexp_replace(cell, '\x1b\[[0-9;]*m', '', 'g');
    create macro tidy(cell) as
        trim(regexp_replace(nfc_normalize(uncoloured(cell)), '[\s\p{{Z}}\x00\x{{200B}}\x{{FEFF}}]+', ' ', 'g'));
    create macro is_blank(cell) as
        coalesce(lower(tidy(cell)), '') in ('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '-', '–', '—');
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
    # Most cells are one of a few labels that need no tidying.
    usual = [
        text
        for text in list(dict.fromkeys(table.sample[column]))[:12]
        if text
        and text.isascii()
        and text.isprintable()
        and text == " ".join((text.lower() if lower else text).split())
    ]
    return (
        f"if({cell} in ({listed(map(literal, usual)) or 'null'}), {cell}, nullif({'lower' * lower}(tidy({cell})), ''))"
    )
