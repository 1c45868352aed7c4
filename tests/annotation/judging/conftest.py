import pytest

from tests.judges import Critic


@pytest.fixture
def critic(chat):
    chat.answer = Critic()
    return chat.answer
