"""The rating rules are in answer.js and in submissions.py. Both get the same generated cases."""

import json
import random
from collections import Counter
from dataclasses import asdict

import pytest

from annotation.views.labeling import workbench
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Mode, first_error
from rewardmodel.core.validation import validated
from rewardmodel.labels.submissions import Offer, Submission, note_key
from rewardmodel.labels.tags import Tagging

CASES, MOVES = 250, 16
WEIGHTS = {"rate": 12, "rerate": 3, "flag": 2, "choose": 2, "jump": 1, "note": 2, "write": 3}
WEIGHTS |= {"undo": 2, "redo": 2, "stop": 1, "reload": 1, "tag": 4, "correct": 3}
TAGS = ["one", "two"]

# Makes each move as the workbench would, and gives what the script holds to be true after it.
PLAY = """async (cases) => {
  const { Answer } = await import("/static/workbench/answer.js");
  const copy = (value) => JSON.parse(JSON.stringify(value));
  return JSON.parse(cases).map(({ mode, cards, tagging, moves }) => {
    let answer = new Answer(mode, cards, {}, tagging);
    return moves.map(([move, pick, rating]) => {
      const { targets, rows } = answer, any = targets[pick % targets.length];
      const editor = rows.findLast((row) => row.editor);
      const choice = targets.find((each) => answer.mayChoose(each));
      const error = rows.findLast((row) => row.isError), { tags } = tagging;
      ({
        tag: () => error && tags.length && answer.toggleTag(0, error.depth, tags[pick % tags.length]),
        correct: () => error && answer.correct(error.depth, ["better", "better", " "][pick % 3]),
        rate: () => answer.rate(targets.find((each) => !each.judged) ?? any, rating),
        rerate: () => answer.rate(any, rating),
        flag: () => answer.flag(any),
        choose: () => choice && answer.choose(choice),
        jump: () => mode !== "phase-1" && any.index === 0 && answer.firstErrorAt(any),
        note: () => answer.setNote(any, `on ${cards[any.card].text}`),
        write: () => editor && answer.write(editor.depth, ["mine", "mine", " ", ""][pick % 4]),
        undo: () => answer.undo(0),
        redo: () => answer.redo(0),
        stop: () => answer.stop(0, ["give_up", "bad_problem", null][pick % 3]),
        reload: () => { answer = new Answer(mode, cards, copy(answer.saved()), tagging); },
      })[move]();
      const shown = answer.targets.filter((each) => !answer.rows[each.depth].unused).map((each) => (
        [each.depth, cards[each.card].text, answer.step(each.depth).ratings[each.index] ?? null,
          answer.step(each.depth).flags.includes(each.index), answer.noteOn(each)]
      ));
      const errors = answer.rows.filter((row) => row.isError).map((row) => (
        [row.depth, answer.tagsOn(row), row.step.corrected_step.trim() || null]
      ));
      const { ending, ready } = answer;
      return JSON.stringify({ sent: answer.submission(), ending, ready, shown, errors });
    });
  });
}"""


def an_offer(chance, mode):
    def paths(count):
        return [[chance.choice("abc") for _ in range(chance.randint(1, 4))] for _ in range(count)]

    tagging = Tagging(chance.choice([TAGS, TAGS, []]), chance.random() < 0.3, chance.random() < 0.2)
    return Offer(mode, paths(chance.randint(1, 6)), paths(chance.choice([0, 0, 2])), tagging)


def a_case(chance, offer):
    moves = chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=MOVES)
    return {
        "mode": offer.mode.value,
        "cards": [card._asdict() for card in workbench.cards(offer)],
        "tagging": asdict(offer.tagging),
        "moves": [[move, chance.randrange(60), chance.choice([1, 1, 0, -1, -1])] for move in moves],
    }


def outcome(offer, sent, ending, ready, shown, errors):
    """Check one state of the script against the library, and say how the answer ends."""
    submission = validated(Submission, sent | {"comment": "why"})
    try:
        label = offer.label(submission)
    except Refusal:
        assert not ready
        return "owing" if ending else "refused"
    if not ready:
        assert not ending
        # The script waits for fresh candidates that are on screen. The server cannot know that they were.
        assert offer.fresh
        return "waiting"
    if sent["finish_reason"]:
        assert label.finish_reason == sent["finish_reason"]
    else:
        assert label.finish_reason == ("solution" if ending["error"] is None else "found_error")
        assert first_error(label.ratings()) == ending["error"]
    stored = [
        [depth, completion.text, completion.rating, bool(completion.flagged)]
        for depth, step in enumerate(label.steps)
        for completion in step.completions
    ]
    assert [row for row in stored if row[2:] != [None, False]] == [
        row[:4] for row in shown if row[2:4] != [None, False]
    ]
    said = zip(submission.step_tags(TAGS), submission.step_corrections(), strict=True)
    assert [[depth, *each] for depth, each in enumerate(said) if any(each)] == [
        e for e in errors if any(e[1:])
    ]
    notes = submission.notes(label)
    assert sorted(notes.values()) == sorted(row[4] for row in shown if row[4])
    for position, step in enumerate(label.path()):
        for alternative, completion in enumerate([step.taken, *step.others]):
            assert notes.get(note_key(position, alternative)) in (None, f"on {completion.text}")
    return label.finish_reason.value


@pytest.mark.parametrize("mode", list(Mode))
def test_the_script_submits_what_the_library_accepts_and_both_read_it_alike(world, visit, mode):
    chance = random.Random(mode.value)
    offers = [an_offer(chance, mode) for _ in range(CASES)]
    page = visit(world.labeler, world.url("my-work"))
    played = page.evaluate(PLAY, json.dumps([a_case(chance, offer) for offer in offers]))
    seen = Counter()
    for offer, states in zip(offers, played, strict=True):
        seen.update(outcome(offer, **json.loads(state)) for state in states)
    assert min(seen[end] for end in ("refused", "solution", "found_error", "give_up", "bad_problem")) >= 20
    assert seen["owing"] == 0 if mode is Mode.PHASE_1 else seen["owing"] >= 20
