from typing import Any

from django.core.management.base import CommandParser
from django.db import transaction

from annotation.domain.core import projects
from annotation.domain.people import team, tokens
from annotation.management.base import ProjectCommand
from annotation.models import Role
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Give someone a role in a project, creating either if new, and print an API token."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME")
        super().add_arguments(parser)
        parser.add_argument("--role", choices=Role.values, help="default: the one they have, or else labeler")

    @transaction.atomic
    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project, created = projects.find_or_create(options["project"])
        member, password = team.add_user(options["name"], project, options["role"])
        secrets = {"token": tokens.new(member.user)} | ({"password": password} if password else {})
        where = f"the new project {project}" if created else project
        progress.log(f"{member} has the {member.role} role in {where}.")
        for name, value in secrets.items():
            progress.log(f"{name}: {value}")
        return {"user": str(member), "project": project.slug, "role": member.role, **secrets}
