from annotation.domain.generation import autolabeling
from rewardmodel.generators.settings import GeneratorSettings
from tests.chat import reply
from tests.world import problems


def test_samples_are_graded_by_the_projects_marker(world, chat):
    world.load([problems(1)[0] | {"answer": "6"}])
    world.configure(answer_marker="OUT>>")
    chat.answer = lambda body: reply("Add.\nOUT>> 6", "Add again.\nOUT>> 7")
    world.sample(chat, n=2)
    assert [(s.given_answer, s.grade) for s in world.solutions()] == [("6", "correct"), ("7", "wrong")]


def test_rollouts_are_graded_by_the_projects_marker(world, chat):
    world.load([{"problem": "p", "answer": "6", "steps": ["Fine.", "A slip.", "OUT>> 7"]}])
    world.configure(answer_marker="OUT>>")
    chat.answer = lambda body: reply(*["OUT>> 7" if "slip" in str(body) else "OUT>> 6"] * body["n"])
    generator = GeneratorSettings(generator_model="stand-in", generator_url=chat.url)
    autolabeling.start(world.admin, autolabeling.AutolabelSettings(method="rollouts", generator=generator))
    world.run_queued()
    [record] = world.export(source="model")
    assert [step["completions"][0]["rating"] for step in record["label"]["steps"]] == [1, -1]
