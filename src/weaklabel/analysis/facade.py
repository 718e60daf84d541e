"""The public face of the analysis."""

from numbers import Integral
from typing import Any

import pandas as pd

from weaklabel.analysis import internals
from weaklabel.analysis.advice.edits import find_edits
from weaklabel.analysis.agreement import krippendorff_alpha
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.text import as_text
from weaklabel.analysis.explanation import Explanation, explain
from weaklabel.analysis.influence import dependency_table, influence_table
from weaklabel.analysis.opening import data_of_arguments
from weaklabel.analysis.overview.origin import Origin
from weaklabel.analysis.overview.outline import terminal_sections
from weaklabel.analysis.panels import ranking_table, redundancy_table, smaller_panel_table
from weaklabel.analysis.scores import confusion_matrix, evaluation_table, label_table, majority_table
from weaklabel.analysis.shares import NOT_RANDOM, share_table
from weaklabel.analysis.sources import precision_recall, source_table
from weaklabel.analysis.subsets import subset_table
from weaklabel.errors import WeaklabelError, printable, warn
from weaklabel.pipeline.estimator import Pipeline
from weaklabel.pipeline.source_set import SourceSet
from weaklabel.sources.base import check_count
from weaklabel.tasks.models import Model
from weaklabel.votes.long import Readers


class Analysis:
    """What a fitted model makes of some rows: how good its labels and sources are, and what to do next.

    It serves classification, multi-label and tagging, and is what ``weaklabel analyze`` runs. Print it for a summary
    of about a screen, or pass it to `write_report`. Each table is worked out when it is asked for. Rows are numbered
    by position, from 0.

    No score comes from a model that learned from the gold which scores it. If these are the rows of the fit, each gold
    row is scored by a fit that did not have its gold. Elsewhere such rows are left out.

    Parameters
    ----------
    model : Pipeline, classifier or label model
        It must be fitted.
    table : table or array, optional
        The rows, or a classifier's `X`. A label model for one class a row needs it only for examples and suggestions.
    votes : Votes, array or DataFrame, optional
        In the form that the model's `fit` takes. They join those of a pipeline's sources.
    seen_by : list of list of str, optional
        For tagging: for each row, the sources in `votes` that read it.
    gold : str, optional
        The name of a column with the true answer for some rows.
    y : list or array, optional
        In place of `gold`: the true answer for each row, with None where it is unknown.
    sources : SourceSet, optional
        By default a pipeline's own. They give the votes, and let suggested edits be written as TOML.
    difference_features, regions, subset_marks : optional
        For a model that was fitted with these, the same for the rows at hand.

    Examples
    --------
    >>> import weaklabel as wl
    >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
    >>> analysis = wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=[1, 0, 1, None])
    >>> analysis
    <Analysis: 4 rows, 3 sources, 3 with gold>
    >>> analysis.sources()["gold_right"].tolist()
    [3, 2, 2]
    """

    def __init__(
        self,
        model: Pipeline | Model,
        table: Any = None,
        *,
        votes: Any = None,
        seen_by: Readers | None = None,
        gold: str | None = None,
        y: Any = None,
        sources: SourceSet | None = None,
        difference_features: Any = None,
        regions: pd.DataFrame | None = None,
        subset_marks: Any = None,
    ) -> None:
        by_row = {"difference_features": difference_features, "regions": regions, "subset_marks": subset_marks}
        self._data, self._table = data_of_arguments(
            model, table, votes=votes, seen_by=seen_by, gold=gold, y=y, sources=sources, by_row=by_row
        )

    def sources(self) -> pd.DataFrame:
        """Count each source's votes, and estimate how often they are right, from the model and all the gold.

        Returns
        -------
        DataFrame
            By source: its `votes` for a label; as shares of all rows, its `coverage` and its `overlap` with others;
            the estimated `accuracy`, with `accuracy_low` and `accuracy_high` at 95%; and on gold, `gold_votes`,
            `gold_right`, `gold_accuracy`, and the `gold_recall` of `gold_due`, the true labels that it could give.
            With one class a row, `conflict` is the share of all rows on which another source votes against it.

            With several labels or spans a row, `precision` takes the place of `accuracy` in those names, and `conflict`
            is a share of the source's votes. There are also its votes `against` a label, with `gold_against` and
            `gold_against_right`, and the labels that it gives `alone`.

            With ordered classes, `bias` is how much higher it rates a row than the other sources do, so a harsh judge's
            is below 0. `gold_bias` is the same against gold, and `gold_mae` its mean absolute error there.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).sources()["coverage"].tolist()
        [1.0, 0.75, 1.0]
        """
        return source_table(self._data).copy()

    def precision_recall(self) -> pd.DataFrame:
        """Score each source on gold, for each class that it votes on.

        Returns
        -------
        DataFrame
            By source and class: the counts of `sources`, and the `precision` and `recall` on gold.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> analysis = wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=[1, 0, 1, 0])
        >>> analysis.precision_recall().loc["source_1", "recall"].tolist()
        [0.5, 0.5]
        """
        return precision_recall(self._data)

    def labels(self) -> pd.DataFrame:
        """Count how often each class is voted for and given, and score the output on gold for each.

        Returns
        -------
        DataFrame
            By class: the `sources` that vote for it; the labels or spans `voted` for, `disputed` by another source,
            `given` in the output, and `added` there without a vote; and on held-out gold, those in `gold`, of which
            `gold_voted` have a vote, those `found`, the `right` ones, and `precision`, `recall` and `f1`.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=[1, 0, 0, 0]).labels()["precision"].tolist()
        [1.0, 0.5]
        """
        return label_table(self._data)

    def evaluation(self) -> pd.DataFrame:
        """Score majority vote and each of the model's outputs on held-out gold.

        Gold that was not drawn at random is left out. Tied classes share the credit.

        Returns
        -------
        DataFrame
            For `majority vote`, `label model` and, with a classifier, `final labels` and the `classifier` or `tagger`
            alone. With one class a row: `coverage`, `gold_rows`, `gold_covered`, the `accuracy` and `macro_f1` on the
            covered rows, and `accuracy_all`, where the others count as wrong. Ordered classes add `mae`, the mean
            absolute error. Otherwise: the labels or spans in `gold`, those `found`, the `right` ones, `precision`,
            `recall`, `f1`, and `macro_f1` over the labels that gold has.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=[1, 0, 0, 0]).evaluation()["accuracy"].to_dict()
        {'majority vote': 0.75, 'label model': 0.75}
        """
        if self._data.held_out.withheld and not self._data.held_out.rows.any():
            warn("The model learned from all of this gold, so it gets no score. Give it gold on other rows.")
        return evaluation_table(self._data)

    def confusion_matrix(self) -> pd.DataFrame:
        """Count the held-out gold rows by their class and their label. It needs one class a row.

        Returns
        -------
        DataFrame
            A line for each gold class and a column for each label. The last column, "(no vote)", has the rows that get
            no label of their own, as they have no vote and there is no classifier.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=[1, 0, 0, 0]).confusion_matrix().loc[0].tolist()
        [2.0, 1.0, 0.0]
        """
        data = self._with_one_class("confusion_matrix")
        return confusion_matrix(data, data.held_out.output_method)

    def against_majority(self) -> pd.DataFrame:
        """Count how often the labels follow, settle or overrule the majority vote, and which is right on gold.

        Returns
        -------
        DataFrame
            For `same label`, `tied vote`, `overruled` and `no votes`: the `rows`, the held-out `gold_rows` among them,
            and those on which the whole answer is right, in `model_right` and `majority_right`.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, -1], [-1, -1, -1]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).against_majority()["rows"].to_dict()
        {'same label': 2, 'tied vote': 1, 'overruled': 0, 'no votes': 1}
        """
        return majority_table(self._data)

    def conflicts(self) -> pd.DataFrame:
        """Count, for each pair of sources, the pairs of their votes that cannot both be right.

        Returns
        -------
        DataFrame
            The most first: the sources `first` and `second`, their `conflicts`, the `gold_conflicts` that gold can
            settle, and of those the ones in which it backs each, in `first_right` and `second_right`.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).conflicts().iloc[0, :3].to_dict()
        {'first': 'source_1', 'second': 'source_2', 'conflicts': 2}
        """
        return self._data.claims.conflict_table(self._data.source_index)

    def influence(self) -> pd.DataFrame:
        """Count the rows whose answer the label model would change without each source, with no refit.

        Returns
        -------
        DataFrame
            By source: the rows `changed` or lost, and of those the ones where it casts the `only_vote`.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 1], [0, 0, 0], [1, -1, -1]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).influence()["changed"].tolist()
        [1, 0, 0]
        """
        return influence_table(self._data).copy()

    def ranking(self) -> pd.DataFrame:
        """Rank the sources that vote, and say which of them the evidence cannot tell apart.

        Returns
        -------
        DataFrame
            The best first: the estimate of `sources` with its interval, the `rank`, the `best_rank` and `worst_rank`
            that the evidence allows, and the sources that it is `tied_with`. Only the 1,000 busiest are compared.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).ranking().loc["source_0", "tied_with"]
        ['source_2', 'source_1']
        """
        return ranking_table(self._data).copy()

    def dependencies(self) -> pd.DataFrame:
        """List the pairs of sources that agree more, or less, than the class explains. It needs one class a row.

        Returns
        -------
        DataFrame
            The sources `first` and `second`, the `kind` (`copy` or `dependent`), their `shared_rows`, their `overlap`
            among the rows where either votes, and their `agreement`. They are learned here if the model has none.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 1, 1], [0, 0, 1]] * 50
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).dependencies().iloc[0, :3].tolist()
        ['source_0', 'source_1', 'copy']
        """
        return dependency_table(self._with_one_class("dependencies")).copy()

    def redundancy(self) -> pd.DataFrame:
        """Find groups of dependent sources that mostly vote alike. It needs one class a row.

        Returns
        -------
        DataFrame
            Each group's `sources`, the most accurate first, and `alike`: the least share of their rows on which any two
            of them vote alike.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 1, 1], [0, 0, 1]] * 50
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).redundancy()["sources"].tolist()
        [['source_0', 'source_1']]
        """
        return redundancy_table(self._with_one_class("redundancy")).copy()

    def smaller_panels(self) -> pd.DataFrame:
        """Find the fewest sources that are expected to cost under a point of accuracy. It needs one class a row.

        Returns
        -------
        DataFrame
            For `all` and, if there is such a set, `fewest`: the sources to `keep`; after the label model is refitted on
            them, the labels `changed` or lost, and of those the ones left `uncovered`; and the `gold_right` of
            `gold_rows`.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 1, 1, 0], [0, 0, 0, 0, 0]] * 20
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).smaller_panels()["keep"].map(len).to_dict()
        {'all': 5, 'fewest': 3}
        """
        return smaller_panel_table(self._with_one_class("smaller_panels")).copy()

    def krippendorff_alpha(self) -> float:
        """Measure how far the sources agree. It needs one class a row.

        Returns
        -------
        float
            1 if they always agree, 0 if as by chance, and NaN if no two votes could differ. With ordered classes it is
            the ordinal form, in which a near miss counts less than a far one.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> round(wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).krippendorff_alpha(), 2)
        0.29
        """
        data = self._with_one_class("krippendorff_alpha")
        return krippendorff_alpha(data.packed_votes, internals.is_ordered(data.models))

    def class_shares(self) -> pd.DataFrame:
        """Estimate each class's share of the rows, from the labels and the random gold. It needs one class a row.

        Returns
        -------
        DataFrame
            As from `weaklabel.class_shares`, with labels that did not see their own row's gold.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), votes=votes, y=[1, 0, 0, 0]).class_shares()["share"].tolist()
        [0.75, 0.25]
        """
        table = share_table(self._with_one_class("class_shares")).copy()
        if table["low"].isna().any():
            warn(NOT_RANDOM)
        return table

    def subsets(self) -> pd.DataFrame:
        """Describe the parts of the rows in which the classifier found a source to be more or less accurate.

        Returns
        -------
        DataFrame
            By subset: its `rows`; whether it `changes_labels` or is only a place to check; the `source` that differs
            most surely there, with its `votes_inside` and its estimated `accuracy_inside` and `accuracy_outside`, which
            average to its accuracy in `sources`; the `text` that says so; and the positions of some `examples`. It is
            empty for a model without subsets.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> list(wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).subsets())[:3]
        ['rows', 'changes_labels', 'source']
        """
        return subset_table(self._data)

    def suggestions(self, count: int = 3) -> pd.DataFrame:
        """Suggest exceptions to rules, and new rules, where each row has one class.

        An exception needs other sources, the rows' other words or gold to vouch for it. A new rule needs gold.

        Parameters
        ----------
        count : int, default=3
            The most exceptions, and the most new rules.

        Returns
        -------
        DataFrame
            The `kind` (`unless` or `rule`), the `source`, a new rule's `label`, the `condition`, the `rows` that it
            changes, its `text`, the `toml` to paste (empty if the source is no `Rule`), and some `examples`.

        Examples
        --------
        >>> import weaklabel as wl
        >>> texts = ["buy cash"] * 100 + ["buy tune band"] * 30 + ["tune band"] * 100
        >>> words = {"buy": "spam", "cash": "spam", "tune": "ham", "band": "ham"}
        >>> rules = wl.SourceSet([wl.Rule(word, words[word], keywords=[word]) for word in words], ["ham", "spam"])
        >>> model = wl.MajorityVote().fit(rules.apply(texts))
        >>> wl.Analysis(model, texts, sources=rules).suggestions().loc[0, ["kind", "source", "rows"]].to_dict()
        {'kind': 'unless', 'source': 'buy', 'rows': 30}
        """
        return find_edits(self._data, check_count(count, "count")).table()

    def rows_to_label(self, count: int = 100, *, random_state: int | None = 0) -> pd.DataFrame:
        """Draw distinct rows without gold at random, so that their gold will be a fair judge.

        Parameters
        ----------
        count : int, default=100
            The most rows.
        random_state : int, optional
            The seed of the draw.

        Returns
        -------
        DataFrame
            Those rows of the table, under its own index. Without a table, their labels.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes, texts = [[1, 1], [0, 0], [1, 0]], ["free gift", "fine song", "free song"]
        >>> wl.Analysis(wl.MajorityVote().fit(votes), texts, votes=votes, y=[1, 0, None]).rows_to_label()
                text
        2  free song
        """
        data = self._data
        rows = data.rows_to_label(check_count(count, "count"), random_state)
        if self._table is not None:
            return self._table.iloc[rows]
        part = data.sample[rows]
        labels = data.models.output(part.table, part.votes, scores=data.scores[rows]).frame(part.table)
        return labels if data.row_ids is None else labels.set_axis(data.row_ids[rows])

    def explain(self, row: int) -> Explanation:
        """Take one row's answer apart, into the votes and the other evidence for it.

        Parameters
        ----------
        row : int
            The row's position, from 0.

        Returns
        -------
        Explanation
            It prints as a table, and has the `row`, the start of its `text`, the `labels` that it was given, and a data
            frame of `parts`.

            With one class a row, it also has the `label`, its `rival`, which is the next most probable class, and the
            `proba` of each class. Each `part` is the `prior`, a `source`'s `vote`, a `subset` that changes that vote's
            weight, the `abstentions`, the `end model`, which is the evidence of the features, or the `gold`. The
            softmax of the sums of the `score_<class>` columns is `proba`, and `push` is a part's log odds for the label
            against the rival.

            With several labels a row, it has the `proba` of each label. The columns of `parts` are `label`, `part`,
            `source`, `vote` and `push`, which sums to the label's log odds.

            With spans, `parts` has each one that a source marks or the output has: its `start`, `end`, `text`, `label`
            and `probability`, whether it is `kept`, the `outcome` in words, and the sources in `marked_by` and
            `passed_over_by`.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> explanation = wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).explain(3)
        >>> explanation.label, explanation.parts["source"].dropna().tolist()
        (0, ['source_0', 'source_2'])
        """
        if not isinstance(row, Integral) or not 0 <= row < len(self._data):
            raise WeaklabelError(f"row must be a position from 0 to {len(self._data) - 1}; got {row!r}.")
        return explain(self._data, int(row))

    def to_text(self, *, in_full: bool = False) -> str:
        """Write the analysis out as ``weaklabel analyze`` prints it.

        Parameters
        ----------
        in_full : bool, default=False
            Whether to give every table, line and example, as ``--all`` does, and not only a screen of them.

        Returns
        -------
        str
            Plain text.

        Examples
        --------
        >>> import weaklabel as wl
        >>> votes = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [0, -1, 0]]
        >>> print(wl.Analysis(wl.MajorityVote().fit(votes), votes=votes).to_text())
        4 rows, 100.0% with a vote, and none with gold.
        ...
        """
        return as_text(terminal_sections(self._data, Origin(), in_full=in_full), in_full=in_full)

    def _with_one_class(self, method: str) -> AnalysisData:
        if not self._data.task.exclusive:
            raise WeaklabelError(f"{method}() needs one class a row, and this model is for {self._data.task.name}.")
        return self._data

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        data = self._data
        return f"<Analysis: {len(data):,} rows, {len(data.source_index):,} sources, {data.known.sum():,} with gold>"

    def _repr_html_(self) -> str:
        table = self.sources().rename(index=printable)
        return table.to_html(max_rows=60, float_format="{:.1%}".format, na_rep="", border=0)
