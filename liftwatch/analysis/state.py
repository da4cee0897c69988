"""The one place where the report day bears on an experiment."""

from liftwatch.model.calendar import Calendar, period_of
from liftwatch.model.facts import Inventory, State
from liftwatch.settings import Settings

STALE_AFTER, HISTORY_AFTER, ENDED_AFTER = 2, 7, 14  # days without data


def state_of(stored: Inventory, project: Settings, today: int) -> State:
    settings = project.experiment(stored.name)
    if stored.calendar is Calendar.NONE:
        return State(ended=True, one_look=True)
    if stored.calendar is not Calendar.DATE:
        # Day numbers don't say whether more will come, so the verdict stays sequential.
        return State(ended=settings.end is not None and period_of(settings.end) <= stored.last_period)
    stopped = stored.last_period + 2 * (stored.step - 1)  # a weekly row is dated by its first day, and comes late
    history = settings.planned_days is None and stored.first_loaded - stopped > HISTORY_AFTER
    ended = (
        history
        or today - stopped > ENDED_AFTER
        or (settings.end is not None and period_of(settings.end) + stored.window <= today)
    )
    return State(stale=not ended and today - stopped > STALE_AFTER, ended=ended, one_look=history)
