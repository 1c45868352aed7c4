from typing import Any

from django import forms

from annotation.domain.learning import registry
from annotation.domain.loop import studying
from annotation.forms.described import DescribedForm
from annotation.models import Project
from rewardmodel.studies.catalog import DESCRIPTIONS, Setting


class StudyForm(DescribedForm):
    DESCRIBED = studying.Experiment
    MAIN = ("quick", "practice")

    def __init__(self, project: Project, data: Any, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        self.choose("name", {name: about.title for name, about in DESCRIPTIONS.items()})
        self.choose("practice_setting", {name: name.replace("-", " ").capitalize() for name in Setting})
        teachers = registry.teachers(project)
        self.fields["teacher"] = forms.ChoiceField(
            choices=[
                ("", "The promoted model"),
                *((model.pk, str(model).capitalize()) for model in teachers),
            ],
            required=False,
            help_text="It labels the project's solutions for the studies of supervision and active learning.",
        )

    def more(self) -> list[forms.BoundField]:
        """The button that is pressed gives the name."""
        return [field for field in super().more() if field.name != "name"]
