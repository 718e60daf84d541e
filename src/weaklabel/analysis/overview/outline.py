"""Which sections a terminal and a report show, and in what order."""

from collections.abc import Iterator, Sequence

from weaklabel.analysis.advice.steps import Step, next_steps
from weaklabel.analysis.data import AnalysisData
from weaklabel.analysis.display.formatting import counted
from weaklabel.analysis.display.sections import Section
from weaklabel.analysis.overview import pairs, quality, rows, sources, subsets
from weaklabel.analysis.overview.origin import Origin, unused_name

_BRIEF_STEPS = 4
_TERMINAL_EXAMPLE, _PAGE_EXAMPLE = 80, 200  # characters


def terminal_sections(data: AnalysisData, origin: Origin, *, in_full: bool = False) -> list[Section]:
    """About a screen of what a person can act on or, ``in_full``, every table."""
    gold = f"{data.known.sum():,}" if data.known.any() else "none"
    facts = f"{counted(len(data), 'row')}, {data.has_votes.mean():.1%} with a vote, and {gold} with gold."
    opening = Section(text=[f"{facts} {sample_note(data)}".strip()])
    if in_full:
        return [opening, *_all_sections(data, origin, _TERMINAL_EXAMPLE)]
    way = "--all" if origin.command else "to_text(in_full=True)"
    closing = Section(text=[f"{way} gives every table and step, with example rows and TOML to paste."])
    return [opening, *brief_sections(data, origin, with_search=True), closing]


def brief_sections(data: AnalysisData, origin: Origin, *, with_search: bool) -> Iterator[Section]:
    """Without the search for edits to the rules, they take no work that grows with the rows' content."""
    yield from quality.quality(data, is_quick=not with_search)
    yield from sources.sources(data, in_full=False)
    yield from subsets.subsets(data, in_full=False)
    steps = next_steps(data, with_search=with_search)
    # However much there is to mend, gold is what shows whether mending helps.
    shown = [step for at, step in enumerate(steps) if at < _BRIEF_STEPS or step.kind == "gold"]
    parts = [_step_section(data, step, origin, example_length=0) for step in shown]
    title = "What to do next" if len(shown) == len(steps) else f"What to do next ({len(shown)} of {len(steps)} steps)"
    yield Section(title, parts=parts, is_numbered=True)


def report_sections(data: AnalysisData, origin: Origin) -> list[Section]:
    sections = [*_all_sections(data, origin, _PAGE_EXAMPLE), *rows.closest_calls(data)]
    if origin.command:
        sections.append(Section("Command", ["This command made the report."], code=origin.line()))
    return sections


def _all_sections(data: AnalysisData, origin: Origin, example_length: int) -> Iterator[Section]:
    steps = next_steps(data)
    parts = [_step_section(data, step, origin, example_length) for step in steps]
    text = [] if steps else ["The checks found nothing to mend."]
    warnings = _unsaid(data.warnings, steps)
    yield from quality.quality(data)
    yield Section("What to do next", text, parts=parts, warnings=warnings, note=sample_note(data), is_numbered=True)
    yield from sources.sources(data, in_full=True)
    yield from subsets.subsets(data, in_full=True)
    yield from quality.confusion(data)
    yield from quality.precision_against_coverage(data)
    yield from quality.methods(data)
    yield from rows.labels(data)
    yield from rows.confidence(data)
    yield from quality.against_majority(data)
    yield from pairs.overlap(data)
    yield from pairs.dependencies(data)
    yield from pairs.fewer_sources(data)
    yield from pairs.conflicts(data)
    yield from sources.sources_by_class(data)


def sample_note(data: AnalysisData) -> str:
    if len(data) == data.all_rows:
        return ""
    return f"The counts are for a sample of {counted(len(data), 'row')} out of {data.all_rows:,}."


def _step_section(data: AnalysisData, step: Step, origin: Origin, example_length: int) -> Section:
    """A length of 0 gives the step in brief: without its examples and its code."""
    paragraph, code = step.paragraph, step.toml
    if step.kind in ("gold", "dispute"):
        how, code = _how_to_add_gold(step, origin)
        paragraph = f"{step.text} {how}"
    if not example_length:
        return Section(step.title, [paragraph])
    examples = data.quoter.examples(step.examples, step.focus, example_length)
    return Section(step.title, [paragraph], examples=examples, code=code)


def _how_to_add_gold(step: Step, origin: Origin) -> tuple[str, str]:
    """Some words, and a command to paste."""
    is_dispute = step.kind == "dispute"
    if not origin.command:
        if is_dispute:
            return "They are no random draw, so keep their gold apart from any that scores or gives class shares.", ""
        return "Draw some with rows_to_label(), and give them their gold.", ""
    flag, stem = ("--to-settle", "disputes") if is_dispute else ("--to-label", "next")
    written = origin.value(flag)
    if written:
        return f"Fill in the gold in {written}, and pass it to label as --gold-file.", ""
    name = unused_name(stem, ".csv")
    verb = "writes them" if is_dispute else "draws some"
    text = f"{flag} {name} {verb}: fill in its gold, and pass it to label as --gold-file."
    return text, origin.line(flag, name)


def _unsaid(warnings: Sequence[str], steps: Sequence[Step]) -> list[str]:
    """Those that no step repeats. A repeat begins alike, up to the end of the first quoted name."""
    openings = {tuple(step.text.split("'")[:2]) for step in steps}
    return [warning for warning in warnings if tuple(warning.split("'")[:2]) not in openings]
