from getpass import getuser
from typing import Any

from django.contrib.auth.management.commands import changepassword

from annotation.domain.people import passwords
from annotation.models import User


class Command(changepassword.Command):
    help = "Reset a user's password, which ends their sessions and API tokens."

    def handle(self, *args: Any, **options: Any) -> str | None:
        said = super().handle(*args, **options)
        passwords.after_reset(User.objects.get(username=options["username"] or getuser()), None)
        return f"{said}. Their sessions and API tokens have ended."
