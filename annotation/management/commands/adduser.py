from typing import Any

from django.core.management.base import CommandParser
from django.db import transaction

from annotation.domain import projects, team, tokens
from annotation.management.base import ProjectCommand
from annotation.models import Role
from rewardmodel.progress import Progress


class Command(ProjectCommand):
    help = "Give someone a role in a project, creating either if new, and print an API token."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        super().add_arguments(parser)
        parser.add_argument("--role", choices=Role.values, default=Role.LABELER.value, help="default labeler")

    @transaction.atomic
    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project, created = projects.find_or_create(options["project"])
        user, password = team.add_user(options["name"], project, Role(options["role"]))
        secrets = {"token": tokens.new(user)} | ({"password": password} if password else {})
        progress.log(f"{user} now has the {options['role']} role in {'the new project ' * created}{project}.")
        for name, value in secrets.items():
            progress.log(f"{name}: {value}")
        return {"user": user.username, "project": project.slug, "role": options["role"], **secrets}
