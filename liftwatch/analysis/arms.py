"""Which arms an experiment has, and what they are compared with."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from liftwatch.errors import Mistake, quoted, setting
from liftwatch.model.control import likely_control
from liftwatch.model.report import Design
from liftwatch.settings import ExperimentSettings
from liftwatch.settings.values import folded


class Arms(NamedTuple):
    design: Design
    names: list[str]  # the control first, if there is one
    shares: list[float] | None  # as planned
    source: str = ""  # the one arm that a launch divides

    @property
    def variants(self) -> list[int]:
        """The arms that get a verdict."""
        first = {Design.CONTROL: 1, Design.LAUNCH: 1, Design.SERIES: len(self.names)}.get(self.design, 0)
        return list(range(first, len(self.names)))


def natural_order(label: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", folded(label)))]


def find_arms(labels: Iterable[str], settings: ExperimentSettings) -> Arms:
    spelt = {folded(label): label for label in labels}
    found = sorted(spelt.values(), key=natural_order)
    if settings.launch is not None:
        if len(found) > 1:
            raise Mistake(f"{setting('launch')} compares one arm with its past, but the data has {quoted(found)}.")
        return Arms(Design.LAUNCH, ["before", "after"], None, found[0])
    declared = settings.weights if isinstance(settings.weights, dict) else {}
    weights = {folded(arm): weight for arm, weight in declared.items()}
    if weights and (strangers := [label for label in found if folded(label) not in weights]):
        raise Mistake(f"{setting('weights')} has no weight for {quoted(strangers)}. The data has {quoted(found)}.")
    names = sorted(found + [arm for arm in declared if folded(arm) not in spelt], key=natural_order)
    design, control = _design(names, settings)
    if control is not None:
        names = [control, *(name for name in names if name != control)]
    return Arms(design, names, [weights[folded(name)] / sum(weights.values()) for name in names] if weights else None)


def _design(names: list[str], settings: ExperimentSettings) -> tuple[Design, str | None]:
    alone = Design.BASELINE if settings.baseline is not None else Design.SERIES
    if settings.control is not None:
        if named := [name for name in names if folded(name) == folded(settings.control)]:
            return (alone, None) if len(names) == 1 and alone is Design.BASELINE else (Design.CONTROL, named[0])
        if folded(settings.control) == "none":
            return (Design.RANKING if len(names) > 1 and alone is Design.SERIES else alone), None
        if len(names) == 1 and alone is Design.BASELINE:
            return alone, None
        raise Mistake(
            f'{setting("control")} is "{settings.control}", but the arms are {quoted(names)}. Name one of them.'
        )
    if (guess := likely_control(names)) is not None and (len(names) > 1 or alone is Design.SERIES):
        return Design.CONTROL, guess
    if len(names) == 1 or alone is Design.BASELINE:
        return alone, None
    raise Mistake(
        f'It is not clear which of {quoted(names)} is the control. Name it with {setting("control")}, or give "none" '
        "to rank the arms."
    )
