"""Forms for mending imports, answers and batches."""

from typing import Any

from django import forms

from annotation.domain.mending import answer_files, label_makers
from annotation.domain.mending.undoing.outlook import Choices, Fate, Outlook
from annotation.forms.described import DescribedForm
from annotation.models import Batch
from rewardmodel.grading.reading import LONGEST_ANSWER


def _fate(label: str, keep: str, delete: str) -> forms.ChoiceField:
    choices = [(Fate.KEEP.value, keep), (Fate.DELETE.value, delete)]
    return forms.ChoiceField(label=label, choices=choices, initial=Fate.KEEP.value, widget=forms.RadioSelect)


class UndoForm(forms.Form):
    """It asks only what has to be asked. An answer that has become needed since is asked for again."""

    work_seen = forms.IntegerField(widget=forms.HiddenInput, required=False)

    def __init__(self, outlook: Outlook, data: Any) -> None:
        super().__init__(data, initial={"work_seen": sum(outlook.work_at_stake.values())})
        if outlook.work_at_stake:
            self.fields["work"] = _fate(
                "What becomes of that work?",
                "Keep it, with the solutions and problems that it is on",
                "Delete it too. Its hours leave the labelers' report.",
            )
        if outlook.trained_at_stake:
            self.fields["trained"] = _fate(
                "What becomes of those problems?",
                "Keep them, so that they cannot come back as test problems",
                "Delete them too. If they come back as test problems, today's models score too well on them.",
            )

    def choices(self) -> Choices:
        return Choices(**{name: self.cleaned_data.get(name) for name in Choices.model_fields})


class LabelMakerForm(DescribedForm):
    DESCRIBED = label_makers.Change
    MAIN = ("labels_by",)

    def __init__(self, makers: dict[str, int], data: Any) -> None:
        super().__init__(data, initial={"labels_by": next(iter(makers), None)})
        self.fields["labels_by"].choices = self.fields["labels_by"].choices[1:]  # type: ignore[attr-defined]
        self.choose("only", {name: f"{label_makers.in_words(name)}: {n:,}" for name, n in makers.items()})
        self.fields["only"].help_text = ""
        self.order_fields(["only"])
        if len(makers) < 2:
            del self.fields["only"]


class AnswerForm(forms.Form):
    answer = forms.CharField(label="Reference answer", max_length=LONGEST_ANSWER, required=False)


class AnswerFileForm(DescribedForm):
    DESCRIBED = answer_files.Options
    MAIN = ("file", "decimal_comma")

    file = forms.FileField(help_text="JSON Lines, JSON, CSV, TSV, xlsx, Parquet or Arrow.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.order_fields(self.MAIN)


class AssigneesForm(forms.Form):
    assignees = forms.MultipleChoiceField(
        label="Give it only to",
        help_text="Tick nobody to give it to everyone.",
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, batch: Batch, data: Any) -> None:
        super().__init__(data, initial={"assignees": list(batch.assignees.values_list("pk", flat=True))})
        members = batch.project.members.filter(active=True).order_by("user__username")
        self._names = {str(pk): name for pk, name in members.values_list("pk", "user__username")}
        self.fields["assignees"].choices = list(self._names.items())  # type: ignore[attr-defined]

    def names(self) -> list[str]:
        return [self._names[pk] for pk in self.cleaned_data["assignees"]]
