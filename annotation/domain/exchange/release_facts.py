"""What a release's data card says. Labels are counted as they are written, so the card equals the files."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from annotation.domain.corpus import annotations, verdicts
from annotation.domain.exchange import label_filters
from annotation.domain.judging import accepting
from annotation.models import Annotation, Project
from rewardmodel.core.records import Mode
from rewardmodel.formats import prm800k
from rewardmodel.labels.agreement import Agreement, agreement

RATINGS = {"positive": "positives", "neutral": "neutrals", "negative": "negatives"}
# What `LabelCounts` reads, besides the columns that every export has.
COLUMNS = (*RATINGS.values(), "member", "origin__name", "solution__problem__origin")


@dataclass
class LabelCounts:
    ratings: Counter[str] = field(default_factory=Counter)
    sources: Counter[tuple[str, str]] = field(default_factory=Counter)
    generators: Counter[str] = field(default_factory=Counter)
    labelers: set[tuple[int | None, str]] = field(default_factory=set)
    imports: set[int | None] = field(default_factory=set)
    quality_control: int = 0
    suggested: int = 0
    by_machines: set[int] = field(default_factory=set)

    def add(self, row: Mapping[str, Any]) -> None:
        self.ratings.update({name: row[column] for name, column in RATINGS.items()})
        self.sources[row["origin__name"] or "Made in this project", row["source"]] += 1
        self.generators[row["solution__generator"]] += 1
        is_named = row["member"] or row["labeler"] not in ("", prm800k.UNKNOWN_LABELER)
        if is_named and row["source"] == Annotation.Source.HUMAN:
            self.labelers.add((row["member"], row["labeler"]))
        self.imports |= {row["origin"], row["solution__problem__origin"]}
        self.quality_control += row["kind"] in annotations.QUALITY_CONTROL_KINDS
        self.suggested += row["suggested"]
        if row["source"] == Annotation.Source.MODEL:
            self.by_machines.add(row["pk"])

    def about_accepted(self, project: Project) -> str:
        """The share of these labels that are accepted verdicts, and the bound on their error, if any are."""
        made = verdicts.acceptance(project)
        count = len(self.by_machines.intersection(verdicts.accepted(project).values_list("pk", flat=True)))
        if not (made and count):
            return ""
        return (
            f"Of these labels {count:,} ({count / self.sources.total():.1%}) are a model's "
            f"verdicts that were "
            f"accepted in place of a person's. The judges were {', '.join(made.judges)}, and people audited "
            f"{made.audited:,} solutions, blind. "
            f"{accepting.in_words(made.max_error, made.confidence, made.judged)} "
            "The bound is on that whole set: accepted labels alone are wrong more often."
        )

    def credits(self, project: Project) -> list[str]:
        """Whose data the imports were that these labels, and their problems, came from."""
        credited = project.imports.exclude(credit="").values_list("pk", "credit")
        return sorted({credit for pk, credit in credited if pk in self.imports})


def agreement_before_rulings(project: Project, options: label_filters.Options) -> Agreement:
    [as_given] = label_filters.selected(project, options.but(resolved=False))
    overlapping = as_given.filter(kind=Annotation.Kind.WORK, solution__in=annotations.labelled_twice(project))
    groups = annotations.by_solution(overlapping)
    return agreement([(row.label, Mode(row.mode)) for row in group] for group in groups)
