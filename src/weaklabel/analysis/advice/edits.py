"""Edits to the rules, where each row has one class."""

from itertools import islice
from typing import NamedTuple

import pandas as pd

from weaklabel.analysis.advice.candidates import CandidateRules
from weaklabel.analysis.advice.evidence import AdviceEvidence, Suggestion
from weaklabel.analysis.advice.exceptions import Dispute, ExceptionSearch
from weaklabel.analysis.advice.new_rules import RuleSearch
from weaklabel.analysis.data import AnalysisData


class Edits(NamedTuple):
    exceptions: list[Suggestion]
    rules: list[Suggestion]
    disputes: list[Dispute]

    def table(self) -> pd.DataFrame:
        """The columns are those of ``Analysis.suggestions``."""
        table = pd.DataFrame([*self.exceptions, *self.rules], columns=Suggestion._fields, dtype=object)
        return table.assign(rows=table["rows"].map(len).astype(int))


def find_edits(data: AnalysisData, count: int) -> Edits:
    """Up to ``count`` exceptions, as many new rules, and as many disputes."""
    if not count or not data.task.exclusive or data.content is None or not len(data.source_index):
        return Edits([], [], [])
    evidence = AdviceEvidence(data, CandidateRules(data.content))
    search = ExceptionSearch(evidence)
    exceptions = search.exceptions()[:count]
    return Edits(exceptions, list(islice(RuleSearch(evidence).rules(), count)), list(islice(search.disputes(), count)))
