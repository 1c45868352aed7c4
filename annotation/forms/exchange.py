"""Forms for bringing data in and taking it out."""

from typing import Any, ClassVar

from django import forms

from annotation.domain.exchange import importing, label_filters, releases
from annotation.forms.described import DescribedForm
from annotation.models import Project
from annotation.models.fields import choices
from rewardmodel.core.records import Split
from rewardmodel.formats import data_card, keys
from rewardmodel.formats.paths import steps
from rewardmodel.formats.reading import Format
from rewardmodel.formats.writing import Output
from rewardmodel.text.steps import SplitBy

FORMATS_IN = {
    Format.PLAIN: "Plain",
    Format.PRM800K: "PRM800K",
    Format.PROCESSBENCH: "ProcessBench",
    Format.SCORED_SAMPLES: "PRM800K's scored samples",
    Format.TRL: "TRL stepwise",
    Format.MATH_SHEPHERD: "Math-Shepherd",
    Format.NATIVE: "Stepmark's native format",
}
FORMATS_OUT = {
    Output.PRM800K: "PRM800K: a record for each label",
    Output.TRL: "TRL stepwise: a boolean for each step",
    Output.PROCESSBENCH: "ProcessBench: the first wrong step",
    Output.MATH_SHEPHERD: "Math-Shepherd: + or - after each step",
    Output.MESSAGES: "Messages: conversations as they came, with ratings",
    Output.CSV: "CSV: a row for each step, for a spreadsheet",
    Output.SOLUTIONS: "Solutions: grades and scores, without labels",
    Output.NATIVE: "Native: everything, to import again",
}
# What the keys are that people most often have to choose. They come first.
MEANINGS = {
    "problem": "The problem",
    "answer": "Its reference answer",
    "completion": "A solution to label",
    "completions": "Several solutions to label",
    "steps": "A solution, as a list of steps",
    "solution": "A hidden reference solution",
    "choices": "Its choices",
    "messages": "A conversation or chat",
    "tools": "The agent's tools",
    "group": "Its task, or group",
    "reward": "A reward, 1 or 0",
    "ratings": "Ratings of the steps",
    "tags": "Tags of the steps",
    "corrected_steps": "Corrected steps",
    "correct": "Whether the solution is right",
    "given_answer": "The solution's answer",
    "id": "Your own id",
    keys.METADATA: "Kept as metadata",
}
SOURCES = {
    "": "Default",
    "human": "People",
    "model": "Machines",
    "simulated": "Simulation",
    "all": "Any source",
}


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    widget = _FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        return [forms.FileField.clean(self, file) for file in data or [None]]


class UploadForm(forms.Form):
    file = _FilesField(
        help_text="JSON Lines, JSON, CSV, TSV, xlsx, Parquet or Arrow, packed or not. "
        "Several files, or a zip or tar of them, import as one. Up to 1 GB."
    )


class ImportForm(DescribedForm):
    """How to read an upload, with a field for each key and path that its preview met."""

    DESCRIBED = importing.Options
    MAIN = ("split", "format", "labels_by", "split_by", "rate_thinking", "decimal_comma")

    def __init__(self, found: dict[str, Any], options: dict[str, Any], data: Any) -> None:
        met, examples = found["keys"], found.get("examples", {})
        super().__init__(data, initial=options)
        self.met = [name for name in met if name.strip()]
        del self.fields["map"], self.fields["last_map"]
        self.choose("format", {"": "Default", **FORMATS_IN})
        self.choose("split_by", {"": "Default", **{by: by.replace("-", " ").capitalize() for by in SplitBy}})
        given = keys.parse_mapping(options["map"] or found.get("map", ()))
        mapping = {steps(theirs): ours for theirs, ours in given.items()}
        self._folded = {name for name in found.get("paths", ()) if not (met[name] or steps(name) in mapping)}
        meanings = MEANINGS | {key: key for key in keys.TARGETS if key not in MEANINGS}
        for index, name in enumerate(self.met):
            unknown = steps(name) in mapping or not (found["rows"] or met[name])
            usual = "Tell from its name" if unknown else meanings.get(met[name] or keys.METADATA, met[name])
            targets = [(key, meaning) for key, meaning in meanings.items() if meaning != usual]
            self.fields[f"key_{index}"] = forms.ChoiceField(
                label=name[:60],
                choices=[("", usual), *targets],
                initial=mapping.get(steps(name)),
                required=False,
                help_text=examples.get(name, ""),
            )

    def key_fields(self) -> list[forms.BoundField]:
        return [self[f"key_{index}"] for index, name in enumerate(self.met) if name not in self._folded]

    def path_fields(self) -> list[forms.BoundField]:
        """The nested values that are not in use."""
        return [self[f"key_{index}"] for index, name in enumerate(self.met) if name in self._folded]

    def settings(self) -> Any:
        chosen = ((name, self.cleaned_data.get(f"key_{index}")) for index, name in enumerate(self.met))
        self.cleaned_data["map"] = [f"{theirs}={ours}" for theirs, ours in chosen if ours]
        # The form shows the whole mapping, so an empty one is meant.
        self.cleaned_data["last_map"] = False
        return super().settings()


def proposed_format(project: Project) -> dict[str, Any]:
    """PRM800K's format, the default, has no place for conversations."""
    return {"format": Output.MESSAGES.value} if project.kind == Project.Kind.AGENT else {}


class ExportForm(DescribedForm):
    DESCRIBED = label_filters.Options
    MAIN: ClassVar[tuple[str, ...]] = ("format", "source", "resolved")

    def __init__(self, data: Any, initial: dict[str, Any] | None = None) -> None:
        super().__init__(data, initial=initial)
        self.choose("format", FORMATS_OUT)
        self.choose("source", SOURCES)
        self.choose("split", {"": "All", **dict(choices(Split))})
        for name in ("format", "split", "since", "until"):
            self.fields[name].help_text = ""
        self.order_fields(["split", "generation", "since", "until", "labeler", "neutral"])


class ReleaseForm(ExportForm):
    DESCRIBED = releases.Options
    MAIN = (
        "name",
        "format",
        "license",
        "source",
        "description",
        "credit",
        "resolved",
        "without_quality_control",
    )

    name = forms.CharField(max_length=80, help_text="Such as v1.0. It can be used only once.")

    def __init__(self, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial)
        self.choose("format", {format: FORMATS_OUT[format] for format in data_card.FEATURES})
