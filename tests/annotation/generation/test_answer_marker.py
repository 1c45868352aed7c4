from tests.chat import reply
from tests.world import problems


def test_samples_are_graded_by_the_projects_marker(world, chat):
    world.load([problems(1)[0] | {"answer": "6"}])
    world.configure(answer_marker="OUT>>")
    chat.answer = lambda body: reply("Add.\nOUT>> 6", "Add again.\nOUT>> 7")
    world.sample(chat, n=2)
    assert [(s.given_answer, s.grade) for s in world.solutions()] == [("6", "correct"), ("7", "wrong")]
