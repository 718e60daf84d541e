"""What the votes are worth before the text is read: whether one source stands above the rest, and how sure they are."""

from dataclasses import dataclass

import numpy as np

from weaklabel.classifiers.labeller import VoteWeighing, log_scores, unnamed_classes
from weaklabel.classifiers.slips import vote_log_odds
from weaklabel.classifiers.soft_labels import hardened, kappa
from weaklabel.label_models.base import BaseLabelModel, knowledge_of
from weaklabel.votes.container import Votes, named_classes, only_votes, vote_sources, votes_per_row
from weaklabel.votes.shares import evenly
from weaklabel.votes.tallies import in_rows, naming_counts, source_totals, unipolar_sources

_BROAD, _COMPLETE = 0.5, 0.9  # shares of the rows on which a source votes
_LEAST_SAMPLE = 300  # rows from which a text model can learn one source's labels alone
_GOOD_ACCURACY = 0.85
_FAIR_AGREEMENT = 1 / 3  # Cohen's kappa; a weak old model falls below it even beside good rules
_FEW_SHARED_ROWS = 30  # to measure that on, as when a prompt is asked only where the rules are silent
_PRIOR_OVERLAPS = 10  # rows with several votes that the label model's own weights count as
_RARE = 0.1  # of an even share
_SILENCE_ODDS = 3.0  # for a catch-all class on a row without votes


@dataclass(frozen=True)
class VoteLabels:
    """What the votes say of the training rows. The arrays have a line for each row."""

    weighing: VoteWeighing
    scores: np.ndarray  # log scores under that weighing
    judged: np.ndarray  # whether the votes, or their silence, say anything of the row
    judges_share: float  # of the votes: those from sources that choose a class for nearly every row


def labels_of_source(votes: Votes, source: int) -> np.ndarray:
    """One source's votes as labels, shape (rows, classes), with zeros where it abstains."""
    own = only_votes(votes, vote_sources(votes) == source)
    return in_rows(own, evenly(named_classes(own))).toarray()


def choose_reference(model: BaseLabelModel, votes: Votes, scores: np.ndarray, gold: np.ndarray) -> int | None:
    """The one source whose labels are better than the label model's ``scores``, if there is reason to think so.

    Gold decides by a sign test on the rows where only one of the two is right. A source must win that by a standard
    deviation, unless it is the one presumed best, which must only not lose by as much.
    """
    presumed = _presumed_best(model, votes)
    is_broad = _names_every_class(votes) & (source_totals(votes) > _BROAD * len(votes))
    candidates = [source for source in range(len(votes.sources)) if is_broad[source] or source == presumed]
    known = np.flatnonzero(gold >= 0)
    if not len(known) or np.count_nonzero(source_totals(votes)) == 1:
        return presumed

    checked, truth = votes[known], (np.arange(len(known)), gold[known])
    model_is_right = hardened(scores[known])[truth]

    def lead(source: int) -> float:
        labels = labels_of_source(checked, source)
        wins = (labels[truth] - model_is_right)[labels.any(axis=1)]
        deviations = wins.sum() / max(np.linalg.norm(wins), 1)
        return deviations + (1 if source == presumed else -1)

    best = max(candidates, key=lead, default=None)
    return best if best is not None and lead(best) > 0 else None


def labels_by_itself(votes: Votes, source: int) -> bool:
    """Whether a source uses every class, and votes on nearly all rows with votes or on a fair sample of them."""
    own = labels_of_source(votes, source).sum(axis=1) > 0
    by_others = VoteWeighing(reference=source).others(votes).has_votes
    is_complete = own.sum() > _COMPLETE * votes.has_votes.sum()
    is_sample = own.sum() >= _LEAST_SAMPLE and abs(by_others[own].mean() - by_others.mean()) < 1 - _COMPLETE
    return bool((is_complete or is_sample) and _names_every_class(votes)[source])


def _names_every_class(votes: Votes) -> np.ndarray:
    names = naming_counts(votes) > 0
    return (names == names.any(axis=0)).all(axis=1) & ~unipolar_sources(votes) & names.any(axis=1)


def judges(votes: Votes) -> np.ndarray:
    """Whether each source chooses a class for nearly every row, as a model or an old column of labels does."""
    return ~unipolar_sources(votes) & (source_totals(votes) > _COMPLETE * len(votes))


def _presumed_best(model: BaseLabelModel, votes: Votes) -> int | None:
    """The source that is stated to be the best, or a lone judge beside rules which bear it out."""
    stated = knowledge_of(model).accuracy_array(votes.sources)
    chooses = ~unipolar_sources(votes) & (source_totals(votes) > 0)
    if not np.isnan(stated).all():
        best = int(np.nanargmax(stated))
        if stated[best] >= _GOOD_ACCURACY and chooses[best]:
            return best

    # Among several judges that err together, votes cannot show which is the good one.
    rivals = np.flatnonzero(judges(votes) if judges(votes).any() else chooses)
    if len(rivals) != 1:
        return None
    judge = int(rivals[0])
    labels, others = labels_of_source(votes, judge), VoteWeighing(reference=judge).others(votes)
    if not others.has_votes.any():
        return judge
    if stated[judge] < _GOOD_ACCURACY:
        return None
    shared = labels.any(axis=1) & others.has_votes
    agreement = kappa(labels[shared], hardened(log_scores(model, others)[shared]))
    return judge if agreement > _FAIR_AGREEMENT or shared.sum() < _FEW_SHARED_ROWS else None


def consensus(
    model: BaseLabelModel, votes: Votes, scores: np.ndarray, balance: np.ndarray | None, catch_all: int | None
) -> VoteLabels:
    """The label model's ``scores``, made as sure as the votes' agreement shows, and wary of rare classes."""
    classes = len(votes.classes)
    judged = judged_rows(scores, votes)
    scores = scores * judged[:, None]
    if catch_all is not None:
        scores[~votes.has_votes] = np.log(_SILENCE_ODDS) * np.eye(classes)[catch_all]
        judged = np.ones(len(votes), bool)

    # A label model spreads its doubt evenly, which would hand a rare class to whichever texts are unusual.
    shares = (hardened(scores[judged]).sum(axis=0) + 0.5) / judged.sum() if balance is None else balance
    rarity = np.minimum(np.log(shares * classes), 0)
    unnamed = unnamed_classes(votes, scores) | ~judged[:, None]
    # And a text model that has seen few rows of a class cannot tell that a row is not one of them.
    protection = np.maximum(np.log(_RARE) - rarity, 0)
    by_class = rarity * unnamed + protection * hardened(scores) * judged[:, None]

    scale = _sureness(model, votes)
    sure_scores = np.where(votes.has_votes[:, None], scale * scores, scores)
    judges_share = np.average(judges(votes), weights=source_totals(votes))
    return VoteLabels(VoteWeighing(scale, rarity, protection), sure_scores + by_class, judged, float(judges_share))


def judged_rows(scores: np.ndarray, votes: Votes) -> np.ndarray:
    """The rows with votes; or all rows, if silence is the only sign of some class, as when all rules are positive."""
    voted = votes.has_votes
    telling_silence = scores[~voted & (np.ptp(scores, axis=1) > 1e-9)]
    by_votes = np.intersect1d(scores[voted].argmax(axis=1), named_classes(votes).indices)
    only_by_silence = np.setdiff1d(telling_silence.argmax(axis=1), by_votes)
    return np.ones(len(scores), bool) if len(only_by_silence) else voted


def _sureness(model: BaseLabelModel, votes: Votes) -> float:
    """By what factor the label model's scores are too timid, for sources that seldom contradict each other.

    Where it cannot test its likelihood, the label model takes a vote to be a guess half the time. Independent votes
    conflict about twice as often as one errs. Real ones share mistakes, so the whole rate is taken as their error.
    """
    if knowledge_of(model).accuracy or knowledge_of(model).class_balance:
        return 1.0  # the label model is held to what the user stated
    classes, cast = len(votes.classes), votes_per_row(votes).astype(float)
    several = cast > 1
    tally = in_rows(votes, evenly(named_classes(votes))).toarray()[several]
    agreeing_pairs = np.maximum(np.square(tally).sum(axis=1) - cast[several], 0)
    conflicts = 1 - agreeing_pairs / (cast * (cast - 1))[several]

    assumed = (1 - 1 / classes) / 2
    error = min((conflicts.sum() + _PRIOR_OVERLAPS * assumed) / (len(conflicts) + _PRIOR_OVERLAPS), assumed)
    factor = vote_log_odds(error, classes) / vote_log_odds(assumed, classes)
    return factor ** (1 - trust_of(model))


def trust_of(model: BaseLabelModel) -> float:
    """From 0 to 1: how far the model has checked that its likelihood fits the votes."""
    return float(getattr(model, "trust_", 0.0))
