"""The same work as a competent user of other tools would write it: python -m benchmarks.peers NAME ARGUMENT…"""

import json
import sys
import time
from pathlib import Path


def comparison(control_conversions, control_visitors, conversions, visitors):
    """SciPy and bayesian-testing, with its default of 20,000 draws."""
    from bayesian_testing.experiments import BinaryDataTest
    from scipy import stats

    table = [[conversions, visitors - conversions], [control_conversions, control_visitors - control_conversions]]
    test = BinaryDataTest()
    test.add_variant_data_agg("control", control_visitors, control_conversions, a_prior=1, b_prior=1)
    test.add_variant_data_agg("variant", visitors, conversions, a_prior=1, b_prior=1)
    return (
        stats.fisher_exact(table).pvalue,
        stats.chi2_contingency(table).pvalue,
        test.evaluate(seed=1)[1]["prob_being_best"],
    )


def tea_bootstrap(users, column, control, resamples, variant="variant"):
    import numpy as np
    import tea_tasting as tt

    metric = tt.Bootstrap(column, np.mean, n_resamples=resamples, method="percentile", batch=100, rng=1)
    result = tt.Experiment(metric=metric, variant=variant).analyze(users, control=control)["metric"]
    return [result.rel_effect_size_ci_lower, result.rel_effect_size_ci_upper]


def cookie_cats(path):
    import pandas as pd
    import tea_tasting as tt

    users = pd.read_csv(path).astype({"retention_7": int})
    tt.Experiment(retention=tt.Mean("retention_7"), split=tt.SampleRatio(), variant="version").analyze(
        users, control="gate_30"
    )
    return tea_bootstrap(users, "retention_7", "gate_30", 15_000, variant="version")


def daily_counts(assignments, events):
    """With pandas: each user from their first exposure, and their first purchase after it."""
    import pandas as pd

    began = time.perf_counter()

    def read(path, columns):
        if path.endswith(".csv"):
            return pd.read_csv(path, usecols=columns, parse_dates=["time"], engine="pyarrow")
        return pd.read_parquet(path, columns=columns)

    exposures = read(assignments, ["user", "variant", "time"]).sort_values("time")
    users = (
        exposures.groupby("user")
        .agg(variant=("variant", "first"), arms=("variant", "nunique"), exposed=("time", "first"))
        .query("arms == 1")
    )
    happened = read(events, ["user", "event", "time"])
    purchases = happened[happened.event == "purchase"].join(users, on="user", how="inner")
    first = purchases[purchases.time >= purchases.exposed].groupby(["variant", "user"]).time.min().reset_index()
    visitors = users.groupby(["variant", users.exposed.dt.floor("D")]).size()
    conversions = first.groupby(["variant", first.time.dt.floor("D")]).size()
    return time.perf_counter() - began, [int(visitors["B"].sum()), int(conversions["B"].sum())]


def empty_flow():
    from prefect import flow

    return flow(lambda: None, name="empty")()


def backfill(folder):
    """Prefect, SciPy and matplotlib. An experiment's task does each day's tests, a bootstrap and three charts."""
    import io

    import duckdb
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure
    from prefect import flow, task
    from prefect.cache_policies import NONE
    from scipy import stats

    def svg(draw):
        figure, file = Figure(figsize=(6, 3)), io.StringIO()
        draw(figure.subplots())
        figure.savefig(file, format="svg")
        return file.getvalue()

    @task(cache_policy=NONE)
    def report(name, rows):
        totals = rows.pivot(index="date", columns="variant", values=["conversions", "visitors"]).cumsum()
        rng, days = np.random.default_rng(1), []
        for date, (y, x, m, n) in zip(totals.index, totals.to_numpy(), strict=True):
            table, control, variant = (
                [[x, n - x], [y, m - y]],
                rng.beta(1 + y, 1 + m - y, 15_000),
                rng.beta(1 + x, 1 + n - x, 15_000),
            )
            tests = stats.fisher_exact(table).pvalue, stats.chi2_contingency(table).pvalue
            days.append(
                (
                    name,
                    date,
                    x / n / (y / m) - 1,
                    *tests,
                    np.mean(variant > control),
                    *np.quantile(variant / control - 1, [0.025, 0.975]),
                )
            )
        results = pd.DataFrame(
            days, columns=["experiment", "date", "lift", "p_exact", "p_approx", "prob_better", "low", "high"]
        )
        lifts = rng.binomial(n, x / n, 15_000) / n / (rng.binomial(m, y / m, 15_000) / m) - 1
        charts = [
            svg(lambda axes: axes.plot(results[["low", "lift", "high"]].to_numpy())),
            svg(lambda axes: axes.hist([control, variant], 40, histtype="step")),
            svg(lambda axes: axes.hist(lifts, 32, histtype="stepfilled")),
        ]
        Path(folder, f"{name}.html").write_text("".join(charts) + results.to_html())
        return results

    @flow
    def everything():
        futures = [
            report.submit(name, rows) for name, rows in pd.read_csv(Path(folder, "web.csv")).groupby("experiment")
        ]
        results = pd.concat([future.result() for future in futures])
        duckdb.connect(Path(folder, "peer.duckdb")).execute("create or replace table results as from results")
        return results.groupby("experiment").p_exact.last().to_dict()

    return everything()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
