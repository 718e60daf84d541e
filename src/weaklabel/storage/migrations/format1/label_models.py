"""Label models of format 1, which kept counts. Their weights and intervals are worked out here as release 0.1 did.

Arrays indexed ``[source, vote, class]`` are tables of what each source voted against the true class. Counts have a
line per source and vote, then one for the rows with votes and one for those without.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from weaklabel.storage.fields import Record


class _Solved(NamedTuple):
    prior: np.ndarray
    voted: np.ndarray
    silent: np.ndarray
    table: np.ndarray
    balance: np.ndarray
    chance: np.ndarray  # [source, vote or silence, class]
    trust: float


def _by_source(counts: np.ndarray) -> np.ndarray:
    return counts[:-2].reshape(-1, counts.shape[1], counts.shape[1])


def _solved(solution: Record) -> _Solved:
    plan, counts, k = solution["plan"], solution["counts"], solution["counts"].shape[1]
    anchor, speech, doubt, weight = plan["anchor"], plan["speech_trust"], 1 - plan["choice_trust"], np.log(k + 1)
    mixed = counts + 0.45 * doubt * (solution["voted"] - counts)
    joint = _by_source(mixed)
    cast, mass = joint.sum(axis=2), mixed[-2] + speech * counts[-1] + 1
    balance = mass / mass.sum() if plan["balance"] is None else plan["balance"]

    active, rules, own = cast.any(axis=1), anchor["is_rule"], np.eye(k)[cast.argmax(axis=1)]
    choice, table = np.repeat(own[:, :, None], k, axis=2), np.zeros_like(joint)
    choice[active & ~rules] = _choices(joint[active & ~rules], 0.25 * doubt)
    table[active & ~rules] = np.log(choice[active & ~rules])

    anchored = own * (weight * anchor["strength"] * rules)[:, None]
    guess = np.exp(anchored) * balance
    guess *= 8 / guess.sum(axis=1, keepdims=True)
    rate, spoke = _rates(counts, guess, rules), joint.sum(axis=1) + guess
    silence = speech * np.log1p(-rate) * active[:, None]
    robust = np.log(spoke / ((active / anchor["copies"]) @ spoke + 1e-9))
    untrusted = rules[:, None] * (anchored + anchor["checked"][:, None] * (robust - anchored))
    table += ((speech * np.log(rate) - silence + (1 - speech) * untrusted) * active[:, None])[:, None]
    table[rules] = np.where(own[rules, :, None], table[rules], weight * np.eye(k))
    table -= table.mean(axis=2, keepdims=True)

    votes = cast.sum(axis=1) / anchor["copies"]
    rule_share = rules @ votes / max(votes.sum(), 1e-9)
    unknown = (1 - speech) * rule_share
    prior, spoken = np.log(balance) * (1 - unknown), 1 / (1 + plan["overlap"].sum(axis=1)) @ silence
    silent = spoken + np.log(balance)
    if plan["balance"] is None:
        silent += unknown * ~cast.any(axis=0) * (np.log(balance.max() / balance) + weight)
    chance = np.concatenate([choice * rate[:, None], 1 - rate[:, None]], axis=1)
    trust = float(1 - doubt + rule_share * (speech - 1 + doubt))
    return _Solved(prior, prior + spoken, silent, table.reshape(-1, k), balance, chance, trust)


def _choices(joint: np.ndarray, pooling: float) -> np.ndarray:
    right_vote = np.eye(joint.shape[1])

    def even_errors(accuracy: np.ndarray) -> np.ndarray:
        return accuracy * right_vote + (1 - accuracy) / (len(right_vote) - 1) * (1 - right_vote)

    seen = joint.sum(axis=1, keepdims=True)
    right, total = np.einsum("jyy->j", joint), seen.sum(axis=(1, 2))
    typical = (right.sum() + 1.5) / (total.sum() + 2)
    common = joint.sum(axis=0) + 10 * even_errors(typical)
    expected = even_errors(((right + 5 * typical) / (total + 5))[:, None, None]) * (common / even_errors(typical))
    pseudo = 10 + pooling * seen
    return (joint + expected * (pseudo / expected.sum(axis=1, keepdims=True))) / (seen + pseudo)


def _rates(counts: np.ndarray, guess: np.ndarray, rules: np.ndarray) -> np.ndarray:
    spoke, rows = _by_source(counts).sum(axis=1), counts[-2] + counts[-1] + 1e-9
    cast = spoke.sum(axis=1, keepdims=True)
    coverage = np.minimum(cast / rows.sum(), 1)
    surprise = ((spoke - coverage * rows) ** 2 / (coverage * (1 - coverage) * rows + 1e-3)).sum(axis=1)
    by_chance = 2 * (len(rows) + np.log1p(np.count_nonzero(cast)) + 2)
    selective = np.where(rules, 1, np.clip(1 - by_chance / (surprise + 1e-9), 0, 1))
    rate = (spoke + guess) / (cast + 8) * cast / rows
    return np.clip(coverage + selective[:, None] * (rate - coverage), 1e-12, 1 - 1e-4)


def _interval(memory: Record, solved: _Solved) -> np.ndarray:
    plan, joint, k = memory["solution"]["plan"], _by_source(memory["label_counts"]), len(solved.balance)
    overall = solved.chance @ solved.balance
    explained = ((solved.chance**2 @ solved.balance - overall**2) / (overall + 1e-12)).sum(axis=1) / (k - 1)
    signal = explained / (1.001 - explained) / (1 + plan["overlap"].sum(axis=1))
    others = np.maximum(signal.sum() - signal - plan["overlap"] @ signal, 0.01)
    cast = joint.sum(axis=(1, 2))
    accuracy = np.einsum("jyy->j", joint) / np.maximum(cast, 1e-300)
    mean = np.clip(accuracy, 0.02, 0.98)
    sampling = ((1 + others) / others - (2 * mean - 1) ** 2) / (2.5 * np.maximum(cast, 1))
    systematic = (1 - solved.trust) * np.where(plan["anchor"]["is_rule"], 0.2, 0.11)
    worth = np.maximum(mean * (1 - mean) / (sampling + systematic**2) - 1, 1)
    beta = np.column_stack([accuracy, 1 - accuracy]) * worth[:, None] + 0.5
    known, votes = memory["known"], memory["known"]["votes"]
    if known["gold"] is not None:
        row, cells = np.repeat(np.arange(len(known["gold"])), np.diff(votes["indptr"])), votes["cells"]
        is_wrong = (cells % k != known["gold"][row]).astype(int)
        np.add.at(beta, (cells // k, is_wrong), 1 if known["weights"] is None else known["weights"][row])
    return betaincinv(beta[:, :1], beta[:, 1:], [0.025, 0.975])


def _model(old: Record) -> Record:
    fields = dict(old.fields)
    memory = fields.pop("_memory", None)
    if memory is None:
        return old
    solved, change, plan = _solved(memory["solution"]), memory["correction"], memory["solution"]["plan"]
    table, k = change["scale"] * solved.table + change["table"], len(solved.prior)
    if old.tag == "label_model":
        fields["known"] = None if memory["known"]["gold"] is None else memory["known"]
    else:
        unheard = _by_source(memory["solution"]["counts"]).sum(axis=(1, 2)) == 0
        table += np.kron(unheard[:, None], np.log(k + 1) * (np.eye(k) - 1 / k))
        window = {"recent": memory["recent"], "counts": memory["earlier"]["counts"], "known": memory["known"]}
        fields["window"] = Record("window", window)
    weights = {
        "prior": solved.prior,
        "voted": change["scale"] * solved.voted + change["spoken"] + change["lean"],
        "silent": solved.silent + change["unspoken"],
        "table": table,
        "overlap": plan["overlap"],
        "crowding": 0.4 * (1 - solved.trust),
        "sure": 3.5,
    }
    fit = {"weights": Record("weights", weights), "counts": memory["label_counts"], "balance": plan["balance"]}
    fields["fit"] = Record("label_fit", fit | {"interval": _interval(memory, solved)})
    diagnosis = f"Release 0.1 fitted this model, and trusted its likelihood for {solved.trust:.0%} of the weights."
    return Record(old.tag, fields | {"trust_": solved.trust, "diagnosis_": diagnosis})


MIGRATIONS: dict[str, Callable[[Record], Record]] = {
    "label_model": _model,
    "incremental_label_model": _model,
    "weighted_rows": lambda old: Record("block", {name: old[name] for name in ("votes", "gold", "weights")}),
}
