"""Metrics that are named like something to avoid. A name can't settle the direction, but it is reason to ask."""

import re
from collections.abc import Iterator

from liftwatch.analysis.panel import Panel
from liftwatch.errors import Mistake, setting
from liftwatch.model.report import Check
from liftwatch.settings.values import words

UNWANTED = re.compile(
    r"\b(refund|chargeback|churn|cancel|unsubscri|uninstall|bounce|abandon|complain|crash|error|fail|fraud|latenc)"
)
ITS_ABSENCE = re.compile(r"\b(no|not|non|without|free)\b")


def check_directions(panels: list[Panel]) -> Iterator[Check]:
    """A headline says which way the primary metric moved. A guardrail that is upside down would pass unseen."""
    for panel in panels:
        name = panel.metric.name
        unstated = panel.settings.lower_is_better is None and panel.variants
        if unstated and UNWANTED.search(words(name)) and not ITS_ABSENCE.search(words(name)):
            mend = f'Set {setting("lower_is_better")} for it: true, or false (as an option, "{name}=false").'
            if panel.role == "guardrail":
                raise Mistake(f'Is a rise in the guardrail "{name}" good or bad? {mend}')
            yield Check("direction", "warn", f'A rise in "{name}" is taken to be good. {mend}')
