"""A promise of precision, in words."""

import numpy as np

from weaklabel.classifiers.acceptance import CONFIDENCE, Promise, Threshold, least_gold
from weaklabel.votes.classes import Classes


def promise_sentences(
    promise: Promise, classes: Classes, accepted: int, rows: int, used_votes: bool = True, read_gold: bool = True
) -> list[str]:
    """What was promised about the ``accepted`` of so many ``rows``, or why nothing was, and what would help."""
    threshold = promise.with_votes if used_votes or promise.without_votes is None else promise.without_votes
    wanted = f"{100 * promise.precision:g}%"
    of_class = "" if promise.label is None else f" labelled {classes[promise.label]!r}"
    or_gold = ", or with gold" if read_gold else ""
    if np.isfinite(threshold.value):
        return [
            f"Accepted {accepted:,} of {rows:,} rows ({accepted / max(rows, 1):.0%}): those{of_class} with a "
            f"confidence of at least {threshold.value:.4g}{or_gold}.",
            f"With {CONFIDENCE:.0%} confidence, at least {wanted} of them are right. That rests on "
            f"{threshold.gold_rows:,} gold rows{of_class}, which must be a random sample of rows like these.",
        ]
    outcome = f"only the {accepted:,} with gold are accepted" if accepted else "no row is accepted"
    if not threshold.gold_rows:
        return [
            f"Too few rows{of_class} have random gold to promise any precision, so {outcome}.",
            f"A promise of {wanted} takes at least {least_gold(promise.precision):,} such rows, and usually a few "
            "hundred. --to-label FILE draws rows to label.",
        ]
    failure = (
        f"A precision of {wanted} cannot be promised from {threshold.gold_rows:,} gold rows{of_class}, so {outcome}."
    )
    return [failure, *_alternatives(threshold, wanted, of_class)]


def _alternatives(threshold: Threshold, wanted: str, of_class: str) -> list[str]:
    sentences = []
    if threshold.best_precision is not None:
        sentences.append(
            f"This gold supports {threshold.best_precision:.0%}, for about {threshold.best_coverage:.0%} of the "
            f"rows{of_class}."
        )
    if threshold.more_gold is None:
        sentences.append(f"The gold so far does not suggest that more of it would reach {wanted}. Better sources may.")
    else:
        rounded = int(float(f"{threshold.more_gold:.2g}"))
        sentences.append(f"About {rounded:,} more random gold rows{of_class} may be enough for {wanted}.")
    return sentences
