"""Simulated projects and files, for the benchmarks that time or kill whole commands."""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
LAST_DAY = date(2026, 3, 29)
LIFTWATCH = [sys.executable, "-P", "-m", "liftwatch"]


def counts(
    experiments=1, days=28, arms=2, segments=1, metrics=1, visitors=2000, last_day=LAST_DAY, prefix="test", seed=0
):
    rng = np.random.default_rng(seed)
    levels = {
        "experiment": [f"{prefix}-{number}" for number in range(experiments)],
        "date": pd.date_range(end=last_day, periods=days).strftime("%Y-%m-%d"),
        "variant": ["control", *(f"v{number}" for number in range(1, arms))],
        "segment": [f"s{number}" for number in range(segments)],
    }
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    frame["visitors"] = rng.poisson(visitors, len(frame))
    lift = np.repeat(rng.normal(0, 0.04, experiments), len(frame) // experiments) * (frame.variant != "control")
    for metric in range(metrics):
        frame[f"conversions{metric or ''}"] = rng.binomial(frame.visitors, 0.05 * (1 + lift))
    return frame.drop(columns="segment") if segments == 1 else frame


def write_project(folder, **sources):
    folder.mkdir(exist_ok=True)
    for name, frame in sources.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    (folder / "liftwatch.toml").write_text("".join(f'[sources.{name}]\npath = "{name}.csv"\n' for name in sources))
    return folder
