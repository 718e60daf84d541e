"""Fitted models on the bundled examples, shared by the tests of the analysis and the report."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from commands import EXAMPLES
from planted_votes import noisy_votes

import weaklabel as wl
from weaklabel.analysis.advice.steps import next_steps

MARKUP = '<img src=x onerror="window.ran=1"></script><b>&amp;$\\frac$ {{7*7}}'


def quietly(fit, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=wl.WeaklabelWarning):
        return fit(*arguments, **options)


def steps_of(analysis, title):
    return [step for step in next_steps(analysis._data) if step.title == title]


def words_of(analysis, in_full=False):
    """The printed analysis, without its line breaks and padding."""
    return " ".join(analysis.to_text(in_full=in_full).split())


def first(gold, count):
    """Gold for the first rows only."""
    return np.where(np.arange(len(gold)) < count, gold, -1)


def comments():
    return pd.read_csv(EXAMPLES / "comments.csv", dtype=str)


@cache
def comments_pipeline():
    return quietly(wl.Pipeline(wl.load_rules(EXAMPLES / "rules.toml")).fit, comments(), gold="gold")


@cache
def comments_pipeline_without_gold():
    return quietly(wl.Pipeline(wl.load_rules(EXAMPLES / "rules.toml")).fit, comments().drop(columns="gold"))


def panel(rows=400, sources=6, k=3, coverage=0.5, seed=0):
    """Votes and their truth."""
    rng = np.random.default_rng(seed)
    gold = rng.integers(k, size=rows)
    return noisy_votes(rng, gold, np.linspace(0.55, 0.9, sources), coverage, k), gold


def label_models(k):
    """One of each public kind."""
    kinds = [getattr(wl, name) for name in wl.__all__]
    return [kind(list(range(k))) for kind in kinds if isinstance(kind, type) and wl.BaseLabelModel in kind.__mro__[1:]]


def drifting_batches(names=tuple(f"source_{at}" for at in range(6)), batches=30):
    """The first source goes wrong half way."""
    rng = np.random.default_rng(0)
    for batch in range(batches):
        accuracy = np.linspace(0.9, 0.7, len(names))
        accuracy[0] = 0.9 if 2 * batch < batches else 0.3
        yield pd.DataFrame(noisy_votes(rng, rng.integers(2, size=500), accuracy, 0.7), columns=list(names))


def task_table(name):
    """The bundled "tickets" or "news"."""
    return pd.read_csv(EXAMPLES / f"{name}.csv", dtype=str)


@cache
def task_pipeline(name):
    """Fitted without the gold."""
    return quietly(wl.Pipeline(wl.load_rules(EXAMPLES / f"{name}.toml")).fit, task_table(name).drop(columns="gold"))
