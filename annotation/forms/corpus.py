from django import forms

from annotation.models.fields import choices
from rewardmodel.core.records import Grade, Split
from rewardmodel.grading.reading import LONGEST_ANSWER


class CorrectionForm(forms.Form):
    answer = forms.CharField(max_length=LONGEST_ANSWER, required=False)
    grade = forms.ChoiceField(choices=choices(Grade), required=False)


class MoveForm(forms.Form):
    to = forms.ChoiceField(label="Move to", choices=[("", "Choose a split"), *choices(Split)])
