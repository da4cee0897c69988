"""Liftwatch beside its peers, once their answers agree: python -m benchmarks.speed [ROW…]"""

import json
import shutil
import sys
import tempfile
from datetime import timedelta
from functools import partial
from itertools import product
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import stats

from benchmarks import peers
from benchmarks.projects import DATA, LAST_DAY, LIFTWATCH, ROOT, counts, write_project
from benchmarks.timing import Timed, call, median, process
from liftwatch.stats.approximate import z_test
from liftwatch.stats.arrays import Sample, lift
from liftwatch.stats.exact import fisher_test
from liftwatch.stats.posterior import rate_posterior
from liftwatch.stats.resampling import generator, percentile_interval, resample_means, resample_rates
from liftwatch.stats.switchpoint import poisson_switch

RESAMPLES = 2000


def peer(name, scratch, *arguments):
    timed = process(
        [sys.executable, "-m", "benchmarks.peers", name, *arguments],
        ROOT,
        PREFECT_HOME=str(scratch / "stock"),
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS="120",  # its first start can outlast the usual 20
    )
    return timed._replace(answer=json.loads(timed.answer))


def same_interval(ours, theirs):
    """With 2,000 resamples, each end has a standard error of 1.5% of the width."""
    assert_allclose(ours, theirs, atol=0.085 * (theirs[1] - theirs[0]))


def statistics(_):
    rng = np.random.default_rng(1)
    visitors = np.rint(10 ** rng.uniform(2.5, 6.5, 10_000) * rng.uniform(0.8, 1.2, (2, 10_000))).astype(int)
    conversions = rng.binomial(visitors, rng.uniform(0.01, 0.3, 10_000)) + 1

    def on_arrays():
        control, variant = (Sample.of_counts(*arm) for arm in zip(conversions, visitors, strict=True))
        return np.array(
            [fisher_test(variant, control), z_test(variant, control), rate_posterior(variant, control).prob_higher]
        ).T

    rows = np.array([conversions[0], visitors[0], conversions[1], visitors[1]]).T.tolist()
    peers.comparison(*rows[0])
    ours, theirs = median(lambda: call(on_arrays)), call(lambda: np.array([peers.comparison(*row) for row in rows]))
    assert_allclose(ours.answer[:, :2], theirs.answer[:, :2], rtol=1e-5)
    assert_allclose(ours.answer[:, 2], theirs.answer[:, 2], atol=5 * 0.5 / 20_000**0.5)
    yield (
        "Exact test, approximate test and posterior, 10,000 comparisons",
        "SciPy and bayesian-testing",
        10,
        ours,
        theirs,
    )


def bootstraps(_):
    rng, shape = np.random.default_rng(2), (2, 50_000)
    bought = rng.random(shape) < 0.05

    def of_rate(arms):
        return percentile_interval(
            lift(*resample_rates((50_000, 50_000), tuple(arms.mean(axis=1)[::-1]), generator(), RESAMPLES))
        )

    def of_values(arms):
        tables = [np.unique(arm, return_counts=True) for arm in arms[::-1]]
        return percentile_interval(
            lift(
                *(
                    resample_means(values[None], users, values, generator(arm), RESAMPLES)[0]
                    for arm, (values, users) in enumerate(tables)
                )
            )
        )

    def by_scipy(arms):
        def change(control, variant, axis):
            return variant.mean(axis=axis) / control.mean(axis=axis) - 1

        return list(
            stats.bootstrap(
                tuple(arms), change, n_resamples=RESAMPLES, batch=100, method="percentile", rng=1
            ).confidence_interval
        )

    for name, arms, method, target in (
        ("a rate", bought * 1.0, of_rate, 1000),
        ("revenue, 5% buyers", bought * rng.lognormal(3, 1, shape).round(2), of_values, 10),
        ("all-distinct values", rng.lognormal(3, 1, shape), of_values, 2),
    ):
        ours = median(lambda: call(method, arms), 9)  # noqa: B023
        users = pd.DataFrame({"variant": np.repeat([0, 1], shape[1]), "value": arms.ravel()})
        tried = {"tea-tasting": call(peers.tea_bootstrap, users, "value", 0, RESAMPLES)}
        tried |= {} if method is of_rate else {"`scipy.stats.bootstrap`": call(by_scipy, arms)}
        for label, theirs in tried.items():
            same_interval(ours.answer, theirs.answer)
            yield f"Bootstrap of {name}, 2 × 50,000 users", label, target, ours, theirs


def events(scratch):
    def moment(seed):
        return f"timestamp '2026-03-01' + to_seconds((hash(i, {seed}) % 2400000)::bigint) as time"

    tables = {
        "users": f"select i as user, if(hash(i) % 2 = 0, 'A', 'B') as variant, {moment(1)} from range(1e6::int) t(i)",
        "events": f"""
            select (hash(i, 2) % 1000000)::bigint as user,
                   case when hash(i, 3) % 50 = 0 then 'purchase' when hash(i, 3) % 5 = 0 then 'click' else 'view' end
                   as event, {moment(4)}
            from range(20e6::int) t(i)""",
    }
    with duckdb.connect() as connection:
        for (name, query), suffix in product(tables.items(), ("parquet", "csv")):
            connection.execute(f"copy ({query}) to '{scratch}/{name}.{suffix}'")
    for suffix, label in (("parquet", "Parquet"), ("csv", "CSV")):
        files = [scratch / f"{name}.{suffix}" for name in ("users", "events")]
        ours, theirs = (median(partial(inside, module, scratch, *files)) for module in ("load_events", "peers"))
        assert ours.answer == theirs.answer
        yield f"20 million events to daily counts, from {label}", "pandas with pyarrow", 2.5, ours, theirs


def inside(module, scratch, *files):
    """In a process of its own, for the memory, but timed after its imports."""
    timed = process(
        [sys.executable, "-m", f"benchmarks.{module}", "daily_counts", *files], scratch, PYTHONPATH=str(ROOT)
    )
    return Timed(*json.loads(timed.answer), timed.megabytes)


def cookie_cats(scratch):
    if (path := DATA / "cookie_cats.csv").exists():
        ours = median(
            lambda: process(
                [*LIFTWATCH, "report", path, "--control", "gate_30", "--conversions", "retention_7", "--json"], scratch
            )
        )
        theirs, result = peer("cookie_cats", scratch, path), json.loads(ours.answer)["results"][0]
        same_interval([result["bootstrap_low"], result["bootstrap_high"]], theirs.answer)
        yield "`report` on Cookie Cats, whole process", "tea-tasting, 15,000 resamples", 5, ours, theirs


def backfill(scratch):
    frame = counts(1000)
    folder, tenth = (
        write_project(scratch / "all", web=frame),
        write_project(scratch / "tenth", web=frame[: len(frame) // 10]),
    )
    ours = process([*LIFTWATCH, "backfill"], folder)
    peer("empty_flow", scratch)  # its first start also makes its database
    start, theirs = peer("empty_flow", scratch), peer("backfill", scratch, tenth)
    results = json.loads(process([*LIFTWATCH, "export", "--format", "json"], folder).answer)["results"]
    p_values = {result["experiment"]: result["p_exact"] for result in results}
    assert_allclose([p_values[name] for name in theirs.answer], list(theirs.answer.values()), rtol=1e-5)
    scaled = theirs._replace(seconds=start.seconds + 10 * (theirs.seconds - start.seconds))
    yield (
        "`backfill` of 1,000 experiments × 28 days, with the site",
        "Prefect, SciPy and matplotlib (timed on a tenth; start-up counted once)",
        10,
        ours,
        scaled,
    )


def run(scratch):
    live, ended = counts(20), counts(5000, last_day=LAST_DAY - timedelta(60), prefix="past", seed=1)

    def daily_runs(folder):
        """Each has a new day for every live experiment."""
        process([*LIFTWATCH, "backfill", "--to", LAST_DAY - timedelta(5)], folder)
        write_project(folder, web=live)
        days = (LAST_DAY - timedelta(ago) for ago in reversed(range(5)))
        return median(lambda: process([*LIFTWATCH, "run", "--date", next(days)], folder), 5)

    ours = daily_runs(write_project(scratch / "live", web=live))
    peer("empty_flow", scratch)
    yield (
        "`run` with 20 live experiments, whole process",
        "An empty flow on stock Prefect",
        1 / 0.65,
        ours,
        median(lambda: peer("empty_flow", scratch), 5),
    )
    crowded = daily_runs(write_project(scratch / "crowded", web=pd.concat([live, ended])))
    yield "The same `run` with 5,000 ended experiments", "Itself without them", 1 / 1.5, crowded, ours


def start_up(scratch):
    ours = median(lambda: process([shutil.which("liftwatch", path=Path(sys.executable).parent), "--help"], scratch), 7)
    yield (
        "`liftwatch --help`",
        "`import pandas`",
        1,
        ours,
        median(lambda: process([sys.executable, "-c", "import pandas"], scratch), 7),
    )


def switchpoint(_):
    series = np.random.default_rng(3).poisson(np.repeat([82, 69], 49)) * 1.0
    yield (
        "Poisson switchpoint, 98 years",
        "A limit of 5 ms",
        1,
        median(lambda: call(poisson_switch, series, np.ones(98)), 9),
        Timed(0.005, None),
    )


def described(timed):
    seconds = f"{timed.seconds:.3g} s" if timed.seconds >= 0.1 else f"{1000 * timed.seconds:.3g} ms"
    return seconds + (f", {timed.megabytes:,.0f} MB" if timed.megabytes > 200 else "")


if __name__ == "__main__":
    print("| Work | Peer | Liftwatch | Peer's time | Times faster | Target |\n|---|---|---|---|---|---|")
    for rows in (statistics, bootstraps, events, cookie_cats, backfill, run, start_up, switchpoint):
        if rows.__name__ in (sys.argv[1:] or [rows.__name__]):
            with tempfile.TemporaryDirectory() as folder:
                for work, other, target, ours, theirs in rows(Path(folder)):
                    ratio = theirs.seconds / ours.seconds
                    missed = ", missed" * (ratio < target or ours.megabytes > 1000)
                    print(
                        f"| {work} | {other} | {described(ours)} | {described(theirs)} | "
                        f"{ratio:,.{2 * (ratio < 100)}f} | {target:,.4g}{missed} |",
                        flush=True,
                    )
