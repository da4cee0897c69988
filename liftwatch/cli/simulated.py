"""The demo's project: simulated experiments that between them show every action."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liftwatch.errors import Mistake
from liftwatch.files import write_whole, writing
from liftwatch.settings.project import FILE_NAME
from liftwatch.stats.resampling import generator

MARK = "# The Liftwatch demo. Every figure is simulated, and `liftwatch demo` rebuilds this folder.\n"
SETTINGS = """
[sources.web]
path = "data/web.csv"
columns = { conversions = ["signups", "refunds"], segment = "device" }

[sources.free-shipping]
path = "data/free-shipping.csv"
columns = { value = "revenue", covariate = "earlier_revenue" }

[sources.newsletter]
path = "data/newsletter.csv"

[metrics.refunds]
lower_is_better = true

[experiments.checkout-button]
hypothesis = "Saying what the button does gets more people to press it."
owner = "Growth team"
guardrails = ["refunds"]

[experiments.pricing-page]
hypothesis = "Leading with the yearly price makes the plans look cheaper."

[experiments.onboarding-tour]
hypothesis = "A shorter tour loses fewer people."
planned_days = 21

[experiments.free-shipping]
hypothesis = "Free shipping raises revenue for each visitor."
funnel = ["cart", "purchase"]

[experiments.newsletter]
goal = 150
above = 0.06

[email]
to = ["team@example.com"]
from = "liftwatch@example.com"
"""
WEEKDAYS = (1.05, 1.1, 1.08, 1.02, 0.95, 0.85, 0.9)


class Scenario(NamedTuple):
    days: int
    lifts: dict[str, float]
    visitors: int = 1500  # in each arm, each day
    lost: float = 0.0  # the variants' visitors that a fault loses
    ended: int = 0  # days ago


SCENARIOS = {
    "checkout-button": Scenario(21, {"clear-label": 0.15}, 2400),
    "pricing-page": Scenario(12, {"yearly-first": -0.25}),
    "search-ranking": Scenario(9, {"popular-first": 0.06, "newest-first": -0.01}, 1100),
    "onboarding-tour": Scenario(22, {"short-tour": 0.0}, 4000),
    "signup-redirect": Scenario(10, {"new-domain": 0.0}, lost=0.12),
}


def write_demo(folder: Path) -> None:
    settings, yesterday = folder / FILE_NAME, datetime.now(UTC).date() - timedelta(1)
    with writing(folder):
        if (
            folder.exists()
            and any(folder.iterdir())
            and not (settings.is_file() and settings.read_bytes().startswith(MARK.encode()))
        ):
            raise Mistake(f"{folder} is not empty, and is not an earlier demo. Name a new folder.")
        if settings.exists() and settings.read_bytes() != (MARK + SETTINGS).encode():
            raise Mistake(
                f"{settings} has been edited, so the demo won't replace it. Use `liftwatch run`, or name a new folder."
            )
        (folder / "warehouse.duckdb").unlink(missing_ok=True)  # its days would not match the new ones
    write_whole(settings, (MARK + SETTINGS).encode())
    for name, rows in (("web", _web), ("free-shipping", _shoppers), ("newsletter", _newsletter)):
        write_whole(folder / "data" / f"{name}.csv", "\n".join([*rows(yesterday), ""]).encode())


def _days(last: date, count: int) -> list[date]:
    return [last - timedelta(ago) for ago in reversed(range(count))]


def _web(yesterday: date) -> Iterator[str]:
    yield "experiment,date,variant,device,visitors,signups,refunds"
    lifts = generator("past").normal(0, 0.06, 24)
    past = {
        f"past-test-{index + 1:02}": Scenario(14, {"variant": lift}, 3000, ended=30 + 9 * index)
        for index, lift in enumerate(lifts)
    }
    for name, scenario in (SCENARIOS | past).items():
        rng = generator(name)  # no draw depends on the date, so the demo is the same every day
        for index, day in enumerate(_days(yesterday - timedelta(scenario.ended), scenario.days)):
            for arm, lift in {"control": 0.0, **scenario.lifts}.items():
                for device, share, rate in (("desktop", 0.4, 0.062), ("phone", 0.6, 0.042)):
                    visitors = rng.poisson(
                        scenario.visitors * share * WEEKDAYS[index % 7] * (1 - scenario.lost * (arm != "control"))
                    )
                    signups, refunds = rng.binomial(visitors, rate * (1 + lift)), rng.binomial(visitors, 0.004)
                    yield f"{name},{day},{arm},{device},{visitors},{signups},{refunds}"


def _shoppers(yesterday: date) -> Iterator[str]:
    yield "date,variant,cart,purchase,revenue,earlier_revenue"
    rng, daily = generator("free-shipping"), 400
    for day in _days(yesterday, 16):
        for arm, buys in (("control", 0.43), ("free-shipping", 0.47)):
            taste = rng.lognormal(3.4, 0.6, daily)
            keen = rng.random(daily) < 0.25
            cart = rng.random(daily) < np.where(keen, 0.7, 0.07)
            purchase = cart & (rng.random(daily) < buys)
            earlier = keen * taste * rng.lognormal(0, 0.3, daily)
            yield from (
                f"{day},{arm},{c:d},{p:d},{p * t:.2f},{e:.2f}"
                for c, p, t, e in zip(cart.tolist(), purchase.tolist(), taste, earlier, strict=True)
            )


def _newsletter(yesterday: date) -> Iterator[str]:
    yield "date,visitors,signups"
    rng = generator("newsletter")
    for index, day in enumerate(_days(yesterday, 70)):
        visitors = rng.poisson(2000 * WEEKDAYS[index % 7] * rng.lognormal(0, 0.15))
        yield f"{day},{visitors},{rng.binomial(visitors, (0.045 if index < 48 else 0.062) * rng.lognormal(0, 0.06))}"
