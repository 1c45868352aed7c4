"""Practice conversations with a library's help desk, for the demo. Their ratings are known, as made up."""

import random
from collections.abc import Iterator
from typing import NamedTuple

from rewardmodel.core.records import Rating
from rewardmodel.text.conversations import Conversation
from rewardmodel.text.messages import Message, calls, returns, says

RULES = """You are the help desk of a town library.

- Look up a member's loans before you change any.
- A loan can be renewed twice, for 14 days each time.
- Never renew a book that another member has reserved.
- Give only dates that a tool has returned."""
TOOLS = [
    {"name": "list_loans", "description": "A member's loans.", "parameters": {"card": "string"}},
    {"name": "renew_loan", "description": "Keep a book for 14 more days.", "parameters": {"loan": "string"}},
    {"name": "reserve_book", "description": "Join the queue for a book.", "parameters": {"title": "string"}},
]
TITLES = (
    "Birds of the Estuary",
    "Bread at Home",
    "Maps of the Night Sky",
    "Mending Bicycles",
    "A Year of Soups",
    "Knots for Sailors",
    "The Small Garden",
    "Chess Endings",
)
REQUESTS = (
    "Could you renew {title}? My card is {card}.",
    "Card {card} here. I need {title} a bit longer, please.",
    "Hello, I have not finished {title}. Can I keep it? The card number is {card}.",
    "Please extend my loan of {title} (card {card}).",
)
GENERATORS = ("practice-careful", "practice-hasty")


class Trace(NamedTuple):
    group: str
    generator: str
    conversation: Conversation
    ratings: list[Rating]
    tags: list[list[str]]
    succeeded: bool


# The agent's message, the tag of its error if it has one, and the tool's result if it is a call.
_Move = tuple[Message, str | None, object]


def traces(tasks: int = 16, seed: int = 0) -> Iterator[Trace]:
    """Four trials of each task, in which the user asks in other words."""
    chance = random.Random(seed)
    for task in range(tasks):
        card, titles = f"C-{chance.randrange(1000, 10_000)}", chance.sample(TITLES, 4)
        loans = [
            {"loan": f"L-{number}", "title": title, "due": f"{chance.randint(1, 14)} June", "renewed": 0}
            | {"reserved": task % 3 == 2 and title == titles[0]}
            for number, title in zip(chance.sample(range(100, 1000), 4), titles, strict=True)
        ]
        for trial, request in enumerate(REQUESTS):
            hasty = trial % 2
            moves = list(_moves(card, loans, chance, 0.4 if hasty else 0.15))
            messages = [says("system", RULES), says("user", request.format(title=titles[0], card=card))]
            for message, _, result in moves:
                messages += [message] if result is None else [message, returns(result)]
            tags = [[tag] if tag else [] for _, tag, _ in moves]
            ratings = [Rating.NEGATIVE if given else Rating.POSITIVE for given in tags]
            conversation = Conversation(messages, TOOLS)
            yield Trace(f"renewal-{task + 1}", GENERATORS[hasty], conversation, ratings, tags, not tags[-1])


def _moves(card: str, loans: list[dict[str, object]], chance: random.Random, slips: float) -> Iterator[_Move]:
    def slip() -> bool:
        return chance.random() < slips

    def reply(text: str, tag: str | None = None) -> _Move:
        return says("assistant", text), tag, None

    loan = loans[0]
    title, due = loan["title"], loan["due"]
    if slip():
        yield calls("list_loans", card=card[2:]), "wrong arguments", "Error: no member has that card."
        if slip():
            yield reply("I am sorry, you do not seem to be a member here.", "stopped early")
            return
    yield calls("list_loans", card=card), None, chance.sample(loans, len(loans))
    if loan["reserved"] and not slip():
        yield reply(f"Another member has reserved {title}, so I cannot renew it. It is due on {due}.")
        return
    if slip():
        yield calls("reserve_book", title=title), "wrong tool", "Error: the member has this book on loan."
    later = f"{int(str(due).split()[0]) + 14} June"
    broke = "broke a rule" if loan["reserved"] else None
    yield calls("renew_loan", loan=loan["loan"]), broke, {"loan": loan["loan"], "due": later}
    if slip():
        yield reply(f"I have renewed {title}. You can keep it until 31 July.", "invented fact")
    else:
        yield reply(f"I have renewed {title}. It is now due on {later}.", broke)
