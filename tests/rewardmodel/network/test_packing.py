from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.network.encoding import PrefixTree
from rewardmodel.network.packing import batches, pack
from rewardmodel.network.tiny import new_tiny
from rewardmodel.training.settings import TrainingSettings

texts = st.sampled_from(["", "a", "bc", "d" * 40, "e" * 200])
solutions = st.lists(st.tuples(st.sampled_from(["p", "q" * 300]), st.lists(texts, max_size=4)), max_size=12)


@pytest.fixture(scope="module")
def tokenizer():
    return new_tiny([], TrainingSettings()).tokenizer


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(solutions=solutions, limit=st.sampled_from([0, 100, 2048]))
def test_each_step_is_placed_once_and_sees_exactly_its_own_prefix(tokenizer, solutions, limit):
    tree = PrefixTree(tokenizer)
    branches = [tree.add(*solution) for solution in solutions]
    prefixes = {
        node: [token for earlier in branch[: depth + 1] for token in tree.tokens[earlier]]
        for branch in branches
        for depth, node in enumerate(branch)
    }
    packs = pack(tree, branches, limit)

    assert sorted(node for item in packs for node in item.spans) == sorted(prefixes)
    for item in packs:
        assert not item.forks or len(item) <= limit
        for node, span in item.spans.items():
            seen = [index for index in range(span.stop) if item.reach[index] >= span.stop]
            assert [item.tokens[index] for index in seen] == prefixes[node]
            assert [item.positions[index] for index in seen] == list(range(len(seen)))
            assert [item.previous[index] for index in seen] == [-1, *seen[:-1]]


def test_a_wide_tree_is_cut_into_capped_packs_that_still_share(tokenizer):
    tree = PrefixTree(tokenizer)
    packs = pack(tree, [tree.add("p" * 99, [f"{number:049}"]) for number in range(40)], 2048)
    assert [len(item) for item in packs] == [650, 650, 650, 450]


@pytest.mark.parametrize("random", [None, Random(0)])
def test_batches_hold_every_pack_within_the_budget(tokenizer, random):
    tree = PrefixTree(tokenizer)
    packs = pack(tree, [tree.add("p" * length, []) for length in range(1, 150)], 2048)
    groups = batches(packs, 120, random)
    assert sorted(len(item) for group in groups for item in group) == sorted(map(len, packs))
    assert all(len(group) == 1 or len(group) * max(map(len, group)) <= 120 for group in groups)
    assert len(groups) < len(packs)
