"""Finding the experiments whose results are out of date, and storing their new ones."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from liftwatch.analysis.programme import ENOUGH_FOR_A_PRIOR, ENOUGH_TO_CORRELATE, Priors, outcomes_of
from liftwatch.analysis.state import state_of
from liftwatch.analysis.study import NoDataYet, Study, prepare
from liftwatch.errors import Mistake, near_miss
from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.facts import Facts, State
from liftwatch.model.news import Summary
from liftwatch.model.report import Problem, Report
from liftwatch.progress import working
from liftwatch.settings import Settings
from liftwatch.warehouse import facts, results
from liftwatch.warehouse.connection import Warehouse
from liftwatch.warehouse.sql import Connection

MOST_EXPERIMENTS, MOST_ROWS = 125, 200_000  # in one batch
MOST_HINTS = 50  # each one compares a name with all the others


@dataclass(frozen=True)
class Batch:
    states: dict[str, State]
    fingerprints: dict[str, str]
    priors: dict[str, dict[str, float]]


def outdated(
    warehouse: Warehouse, settings: Settings, today: int, has_page: Callable[[str], bool]
) -> tuple[list[Batch], list[Problem]]:
    """Also the experiments that the settings describe but the data lacks."""
    with warehouse.transaction() as connection, working("Looking for changes"):
        stored, sizes = facts.inventory(connection), facts.sizes(connection)
        shared = _digest(_code_version(), settings.metrics, settings.defaults)
        states = {one.name: state_of(one, settings, today) for one in stored}
        prints = {
            one.name: _digest(shared, one.digest, states[one.name], settings.experiments.get(one.name))
            for one in stored
        }
        _refresh_outcomes(connection, settings, states, prints, sizes)
        past = Priors(results.read_outcomes(connection))
        priors = {}
        for one in stored:
            start = settings.experiment(one.name).start
            first = (
                max(one.first_period, period_of(start or one.first_period)) if one.calendar is Calendar.DATE else None
            )
            priors[one.name] = past.scales(one.name, first)
            prints[one.name] += str(sorted(priors[one.name].items()))
        saved = results.fingerprints(connection, "summaries")
        results.discard(connection, saved.keys() - states.keys())
    names = [name for name in states if saved.get(name) != prints[name] or not has_page(name)]
    batches = [
        Batch(
            {name: states[name] for name in group},
            {name: prints[name] for name in group},
            {name: priors[name] for name in group},
        )
        for group in _grouped(names, sizes)
    ]
    return batches, _absent(settings, states)


def try_all(warehouse: Warehouse, settings: Settings, today: int) -> tuple[list[Problem], bool]:
    """What an analysis would find wrong, and whether any experiment is sound."""
    with warehouse.transaction() as connection:
        states = {one.name: state_of(one, settings, today) for one in facts.inventory(connection)}
        sizes = facts.sizes(connection)
    problems, any_sound = list[Problem](), False
    with working("Checking", len(states)) as advance:
        for group in _grouped(list(states), sizes):
            studies, failures = prepare_all(read_facts(warehouse, {name: states[name] for name in group}), settings)
            problems, any_sound = problems + failures, any_sound or bool(studies)
            advance(len(group))
    return problems + _absent(settings, states), any_sound


def _absent(settings: Settings, stored: Collection[str]) -> list[Problem]:
    names = [name for name in settings.experiments if name not in stored and name not in settings.sources]
    hints = {name: near_miss(name, stored) for name in names[:MOST_HINTS]}
    return [Problem(name, f"no data yet. {hints.get(name, '')}".strip(". "), failed=False) for name in names]


def read_facts(warehouse: Warehouse, states: dict[str, State]) -> list[Facts]:
    with warehouse.transaction() as connection:
        return facts.read_facts(connection, states)


def prepare_all(experiments: Sequence[Facts], settings: Settings) -> tuple[list[Study], list[Problem]]:
    """An experiment that can't be analysed doesn't stop the others."""
    studies, problems = [], []
    for experiment in experiments:
        try:
            studies.append(prepare(experiment, settings))
        except Mistake as mistake:
            problems.append(Problem(experiment.name, str(mistake), failed=not isinstance(mistake, NoDataYet)))
    return studies, problems


def save(warehouse: Warehouse, batch: Batch, reports: Sequence[Report], summaries: Sequence[Summary]) -> None:
    """The old results of an experiment that failed go too: they no longer answer to its data and settings."""
    with warehouse.transaction() as connection:
        results.discard(connection, batch.states)
        results.save_reports(connection, reports, summaries, batch.fingerprints)


def _refresh_outcomes(
    connection: Connection, settings: Settings, states: dict[str, State], prints: dict[str, str], sizes: dict[str, int]
) -> None:
    """Done before any results, since one experiment's `shrunk_lift` rests on the outcomes of others."""
    ended = [name for name, state in states.items() if state.ended]
    wanted = set(ended) if len(ended) >= min(ENOUGH_FOR_A_PRIOR, ENOUGH_TO_CORRELATE) else set()
    saved = results.fingerprints(connection, "outcome_fingerprints")
    results.discard(connection, saved.keys() - wanted, results.OUTCOME_TABLES)
    changed = [name for name in ended if name in wanted and saved.get(name) != prints[name]]
    for group in _grouped(changed, sizes, 8 * MOST_EXPERIMENTS):
        studies, _ = prepare_all(facts.read_facts(connection, {name: states[name] for name in group}), settings)
        results.save_outcomes(
            connection, [one for study in studies for one in outcomes_of(study)], {name: prints[name] for name in group}
        )


def _grouped(names: list[str], sizes: dict[str, int], most: int = MOST_EXPERIMENTS) -> Iterator[list[str]]:
    """In order of size, since a batch takes as many looks as its longest experiment."""
    group, rows = list[str](), 0
    for name in sorted(names, key=sizes.__getitem__):
        if group and (len(group) == most or rows + sizes[name] > MOST_ROWS):
            yield group
            group, rows = [], 0
        group.append(name)
        rows += sizes[name]
    if group:
        yield group


def _digest(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


@cache
def _code_version() -> str:
    """The code itself, not its number, so that no upgrade can leave old figures or pages behind."""
    package = Path(__file__).parents[1]
    files = sorted(
        path for folder in ("analysis", "model", "stats", "templates") for path in (package / folder).rglob("*.*")
    )
    return _digest(*(path.read_bytes() for path in files if path.suffix != ".pyc"))
