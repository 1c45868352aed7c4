from annotation.domain.labeling import instructions


def test_changes_to_the_policy_and_the_instructions_are_in_the_audit_log_once(world):
    for based_on in (0, 1):
        assert world.api(world.researcher).post("loop", size=7, label_budget=50).status_code == 200
        instructions.edit(world.admin, "Be strict.", based_on)
    assert [(event.by, event.text) for event in world.project.events.order_by("pk")] == [
        (
            world.researcher.user,
            "Changed the loop's policy. Solutions: from 100 to 7. Stop at this many labels: from none to 50.",
        ),
        (world.admin.user, "Saved version 1 of the instructions."),
    ]
