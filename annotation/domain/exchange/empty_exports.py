"""Why an export has nothing to write. The sentences hold no user's text, so they fit in an HTTP header."""

from annotation.domain.corpus import annotations, verdicts
from annotation.domain.exchange.label_filters import Options, Source, selected
from annotation.models import Project, Solution
from rewardmodel.formats.writing import Output

MADE_BY: dict[str, str] = {Source.HUMAN: "people", Source.MODEL: "machines", Source.SIMULATED: "simulation"}


def explain(project: Project, options: Options, has_records: bool) -> str | None:
    """Why the file is empty, or lacks the labels that were asked for. None if neither is so."""
    of_labels = options.format not in (Output.SOLUTIONS, Output.NATIVE, Output.MESSAGES)
    if unfit := left_out_by_the_format(project, options):
        return unfit
    if has_records:
        only_solutions = options.format is Output.NATIVE and options.chooses_labels
        return why_no_labels(project, options) if only_solutions else None
    if of_labels or options.chooses_labels:
        return why_no_labels(project, options) or (
            f"Labels match, but the {options.format} format has no row for labels that stop so early."
        )
    rows = {Output.SOLUTIONS: "solutions", Output.MESSAGES: "conversations"}.get(options.format, "problems")
    return f"The project has no {rows} {f'in the {options.split} split' if options.split else 'yet'}."


def left_out_by_the_format(project: Project, options: Options) -> str | None:
    """Say so if the filters choose labels of a kind of solution that the format cannot hold."""
    if options.format is Output.MESSAGES:
        any_kind = selected(project, options.but(format=Output.CSV))
        count = sum(part.filter(solution__messages__isnull=True).count() for part in any_kind)
        cause = "The messages format holds only conversations, so labels of other solutions are left out"
        return f"{cause}: {count:,}. Any other format has them." if count else None
    if (
        options.format.holds_conversations
        or not Solution.objects.of(project).filter(messages__isnull=False).exists()
    ):
        return None
    count = _count(project, options.but(format=Output.MESSAGES))
    cause = f"The {options.format} format has no place for the turns of users and tools"
    advice = "Export them in the messages format."
    return f"{cause}, so labels of conversations are left out: {count:,}. {advice}" if count else None


def why_no_labels(project: Project, options: Options) -> str | None:
    """Apply the filters one after another, and name the first that leaves no label. None if some are left."""
    if any(part.exists() for part in selected(project, options)):
        return None
    if unfit := left_out_by_the_format(project, options):
        return unfit
    [everything] = selected(project, Options(format=options.format, source=Source.ALL))
    if not (total := everything.count()):
        if annotations.current(project).filter(annotations.BY_EXCLUDED).exists():
            return "Every label is by an excluded labeler."
        if annotations.current(project).exists():
            return f"The project has no labels that the {options.format} format can hold."
        return "The project has no labels yet."
    if options.accepted and not verdicts.accepted(project).exists():
        return "No judge's verdict is accepted."
    applied = Options(format=options.format, source=options.source, accepted=options.accepted)
    if not (left := _count(project, applied)):
        sources = everything.order_by("source").values_list("source", flat=True).distinct()
        wanted, found = MADE_BY[applied.sources[0]], " and ".join(MADE_BY[source] for source in sources)
        return f"None of the {total:,} labels was made by {wanted}. They were made by {found}."
    for about in Options.described():
        if (value := getattr(options, about.name)) == getattr(applied, about.name):
            continue
        applied = applied.but(**{about.name: value})
        if not (now_left := _count(project, applied)):
            name = about.title if value is True or about.name == "labeler" else f"{about.title}: {value}"
            earlier = " that the other filters keep" if left < total else ""
            return f"The filter '{name}' leaves none of the {left:,} labels{earlier}."
        left = now_left
    # A label has come since the first query.
    return "No label matched the filters."


def _count(project: Project, options: Options) -> int:
    return sum(part.count() for part in selected(project, options))
