from django.core.management import get_commands

from annotation.site import cli

FOR_OPERATORS = {"alive", "changepassword", "keepwarm", "migrate", "runjob", "schedule"}


def test_the_overview_lists_every_command_for_users():
    ours = {name for name, app in get_commands().items() if app == "annotation"}
    assert set(cli.COMMANDS) == ours - FOR_OPERATORS
