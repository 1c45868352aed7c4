from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.people import erasing
from annotation.management import confirming
from annotation.management.base import ResultCommand
from rewardmodel.core.progress import Progress


class Command(ResultCommand):
    help = "Erase a person's name, sign-ins and tokens. Their labels stay, under a random id."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        super().add_arguments(parser)
        confirming.add_yes(parser)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        user = erasing.find(options["name"])
        erasing.require_erasable(user, None)
        labels, slugs = erasing.labels_of(user), [project.slug for project in erasing.projects_of(user)]
        confirming.confirm(
            options,
            f"This erases the name, password, sign-ins and API tokens of {user}, in the audit log too. "
            f"Projects: {', '.join(slugs) or 'none'}. Labels that stay: {labels:,}.",
        )
        erasing.erase(user, None)
        progress.log(f"Erased. Labels that stay, under the id {user.pseudonym}: {labels:,}.")
        return {"user": user.username, "pseudonym": str(user.pseudonym), "labels": labels, "projects": slugs}
