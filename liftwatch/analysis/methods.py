"""The exact tests, the approximate tests and the posterior, each over all of a batch's comparisons at once."""

from collections.abc import Callable, Sequence

import numpy as np

from liftwatch.analysis.panel import Panel
from liftwatch.analysis.study import Study
from liftwatch.model.facts import Array, Kind
from liftwatch.stats.approximate import welch_test, z_test
from liftwatch.stats.arrays import Sample, quiet
from liftwatch.stats.best import highest_mean, highest_rate
from liftwatch.stats.exact import binomial_test, fisher_test
from liftwatch.stats.posterior import Beta, Posterior, baseline_posterior, mean_posterior, rate_posterior

Figures = dict[str, Array]  # for one panel
CHUNK = 8192  # comparisons at a time, which bounds the memory of the integrals


def panels_of(studies: Sequence[Study]) -> list[Panel]:
    return [panel for study in studies for panel in study.panels]


def exact_tests(studies: Sequence[Study]) -> list[Figures]:
    def tests(kind: Kind, variant: Sample, control: Sample) -> list[Array]:
        if kind is not Kind.RATE:
            return [np.full(len(variant.size), np.nan)]
        return [binomial_test(variant, control.mean) if np.isinf(control.size[0]) else fisher_test(variant, control)]

    return [{"p_exact": p} for (p,) in across(panels_of(studies), tests, outputs=1)]


def approximate_tests(studies: Sequence[Study]) -> list[Figures]:
    def tests(kind: Kind, variant: Sample, control: Sample) -> list[Array]:
        return [(z_test if kind is Kind.RATE else welch_test)(variant, control)]

    return [{"p_approx": p} for (p,) in across(panels_of(studies), tests, outputs=1)]


def posteriors(studies: Sequence[Study]) -> list[Figures]:
    def posterior(kind: Kind, variant: Sample, control: Sample) -> Posterior:
        if kind is not Kind.RATE:
            return mean_posterior(variant, control)
        return (
            baseline_posterior(variant, control.mean) if np.isinf(control.size[0]) else rate_posterior(variant, control)
        )

    panels, figures = panels_of(studies), []
    for panel, (higher, low, high, shortfall, excess) in zip(panels, across(panels, posterior, outputs=5), strict=True):
        better, loss = (higher, shortfall) if panel.sign > 0 else (1 - higher, excess)
        figures.append(
            {
                "prob_better": better,
                "prob_best": _prob_best(panel, better),
                "credible_low": low,
                "credible_high": high,
                "expected_loss": loss,
            }
        )
    return figures


def across(
    panels: list[Panel], method: Callable[..., Sequence[Array]], *, outputs: int, extra: list[Array] | None = None
) -> list[Array]:
    """Calls `method(kind, variant, control[, extra])` on the usable comparisons of like panels, laid end to end."""
    results = [np.full((outputs, *panel.usable.shape), np.nan) for panel in panels]
    families: dict[tuple[Kind, bool], list[int]] = {}
    for index, panel in enumerate(panels):
        if panel.usable.any():
            families.setdefault((panel.metric.kind, bool(panel.controls.flat[0] < 0)), []).append(index)
    for (kind, _), members in families.items():
        inputs = np.hstack(
            [
                np.array([*panels[i].variant, *panels[i].control, *([extra[i]] if extra else [])])[:, panels[i].usable]
                for i in members
            ]
        )
        chunks = (inputs[:, start : start + CHUNK] for start in range(0, inputs.shape[1], CHUNK))
        flat = np.hstack([method(kind, Sample(*chunk[:3]), Sample(*chunk[3:6]), *chunk[6:]) for chunk in chunks])
        ends = np.cumsum([panels[i].usable.sum() for i in members])
        for index, part in zip(members, np.split(flat, ends[:-1], axis=1), strict=True):
            results[index][:, panels[index].usable] = part
    return results


@quiet
def _prob_best(panel: Panel, better: Array) -> Array:
    """Among all arms, the control too; against a baseline, among the arms if there are several."""
    arms = panel.arms.size.shape[-1]
    if not panel.variants or arms == 1 or (arms == 2 and panel.controls.flat[0] >= 0):
        return better
    flat = Sample(*(field.reshape(-1, arms) for field in panel.arms))
    flat = flat._replace(mean=np.where(flat.variance >= 0, flat.mean, np.nan))
    chances = []
    for start in range(0, len(flat.size), step := CHUNK // arms + 1):
        chunk = flat.at(np.s_[start : start + step])
        if panel.metric.kind is Kind.RATE:
            chances.append(highest_rate(Beta(*Beta.after(chunk)[:: panel.sign])))
        else:
            chances.append(highest_mean(chunk._replace(mean=panel.sign * chunk.mean)))
    best = np.vstack(chances).reshape(panel.arms.size.shape)
    # Two arms get the same figure on every day, even if a third joins later.
    pair = (np.isfinite(best).sum(axis=-1, keepdims=True) == 2) & (panel.controls >= 0)
    return np.where(panel.usable, np.where(pair, better, best[..., panel.variants]), np.nan)
