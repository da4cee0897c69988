"""A table with a set of columns for each arm, as one table for each arm."""

import re
from dataclasses import replace

from liftwatch.settings import Columns
from liftwatch.settings.values import folded
from liftwatch.warehouse.reading.layout.totals import names_a_total
from liftwatch.warehouse.reading.names import USUAL_NAMES
from liftwatch.warehouse.reading.table import Table

GAP = r"[\s_:.\-()\[\]/]+"


def arms_of(table: Table, columns: Columns) -> list[Table]:
    """The table itself, unless it is wide."""
    visitors = [columns.visitors] if columns.visitors else USUAL_NAMES["visitors"]
    if columns.variant or any(table.find(name) for name in (*USUAL_NAMES["variant"], *visitors[:1])):
        return [table]
    for name in visitors:
        arms = {
            folded(arm): arm for heading in table.header if (arm := _beside(name, heading)) and not names_a_total(arm)
        }
        longest_first = sorted(arms.values(), key=len, reverse=True)
        owners = [
            next(((arm, rest) for arm in longest_first if (rest := _beside(arm, heading))), None)
            for heading in table.header
        ]
        if len(arms) > 1 and all(
            sum(owner is not None and owner[0] == arm for owner in owners) > 1 for arm in arms.values()
        ):
            return [
                replace(
                    table,
                    arm=arm,
                    header=[
                        heading if not owner else owner[1] if owner[0] == arm else ""
                        for heading, owner in zip(table.header, owners, strict=True)
                    ],
                )
                for arm in arms.values()
            ]
    return [table]


def _beside(part: str, heading: str) -> str | None:
    """The rest of a heading that starts or ends with `part`."""
    spaced, pattern = re.sub(r"(?<=[a-z])(?=[A-Z])", "\n", heading), GAP.join(map(re.escape, re.split(GAP, part)))
    for text in (heading, spaced):
        if found := re.fullmatch(rf"(?is){pattern}{GAP}(.+?)[)\]]?|(.+?){GAP}{pattern}[)\]]?", text):
            return (found[1] or found[2]).replace("\n", "")
    return None
