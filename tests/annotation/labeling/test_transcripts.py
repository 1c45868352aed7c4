"""Conversations as labelers and reviewers get them."""

from html import unescape

from django.utils.html import strip_tags

from annotation.domain.labeling import gold
from annotation.models import Gold
from annotation.templatetags.turns import laid_out
from rewardmodel.text.messages import calls, returns, says


def talk(number=0, reply="It costs $5 or *$6*."):
    return {
        "messages": [
            says("system", "Be <b>brief</b>."),
            says("user", f"What does seat {number} cost?"),
            calls("price", seat=number),
            returns({"note": "<script>alert(1)</script>"}),
            says("assistant", reply),
            says("user", "Thanks."),
        ]
    }


def test_the_api_gives_the_agents_turns_to_rate_and_the_rest_as_context(world):
    world.load([talk()])
    world.batch()
    task = world.api(world.labeler).next().json()
    assert task["steps"] == ['price({"seat": 0})', "It costs $5 or *$6*."]
    assert task["context"] == [
        {"role": "system", "text": "Be <b>brief</b>.", "before_step": 0},
        {"role": "tool", "text": '{"note": "<script>alert(1)</script>"}', "before_step": 1, "tool": "price"},
        {"role": "user", "text": "Thanks.", "before_step": 2},
    ]


def test_every_page_shows_the_context_and_all_of_it_as_text(world):
    world.load([talk()])
    world.batch()
    labeler, admin = world.client(world.labeler), world.client(world.admin)
    pages = [labeler.get(world.url("label"))]
    label = world.label(world.labeler, [1, -1])
    pages += [admin.get(world.url(name, label.solution_id)) for name in ("solution", "ruling", "edit-gold")]
    pages.append(admin.get(world.url("overrule", label.solution_id, label.pk)))
    admin.post(world.url("ruling", label.solution_id), {"seen": label.pk, "accept": label.pk})
    pages.append(labeler.get(f"/leases/{label.lease_id}/"))
    for page in pages:
        for text in (
            "Be &lt;b&gt;brief",
            "&lt;script&gt;alert(1)",
            "It costs $5 or *$6*.",
            "Result of price",
        ):
            assert text in page.text, page.request["PATH_INFO"]
        assert "<math" not in page.text


def test_a_conversation_is_never_offered_with_anothers_turns(world):
    world.load([talk(reply=reply) for reply in ("Five.", "Six.")])
    world.batch(mode="phase-1", strategy="uniform")
    task = world.api(world.labeler).next().json()
    assert (task["mode"], len(task["steps"]), {"paths", "alternatives"} & set(task)) == (
        "every-step",
        2,
        set(),
    )


def test_hidden_gold_is_a_conversation_just_when_the_task_that_it_stands_in_for_is(world):
    world.make_gold(3, "hidden")
    world.load([talk(1)])
    gold.save(world.solutions()[-1], [], "Sound.", Gold.Use.HIDDEN)
    world.load([talk(2)])
    world.batch(overlap=2, mode="every-step")
    world.gold_is_next(world.labeler)
    world.project.members.filter(pk=world.teammate.pk).update(gold_countdown=5)
    hidden, real = (world.api(member).next().json() for member in (world.labeler, world.teammate))
    assert ("seat 1" in hidden["problem"], "seat 2" in real["problem"]) == (True, True)
    differing = {key for key in hidden | real if hidden.get(key) != real.get(key)}
    assert differing == {"lease", "problem", "steps"}
    world.label(world.labeler, [1, 1])
    # Only plain questions are left, and one of those would stand out.
    world.gold_is_next(world.labeler)
    assert world.take(world.labeler).task.gold is None


def test_laid_out_json_keeps_a_string_apart_from_what_it_spells():
    shown = laid_out({"a": "7", "b": 7, "c": "", "d": None, "e": "x\ny", "f": "\ud800", "g": [{"h": "null"}]})
    assert unescape(strip_tags(shown)).startswith('a "7"b 7c ""d nulle x\nyf ')
    assert unescape(strip_tags(shown)).encode().endswith(b'g h "null"')
