import jax
import numpy as np
import pytest

import mlr_jax as mlr
from tests.helpers import assert_same_tree, contents

SPEC = mlr.BanditSpec(arms=3, dim=3)
ARMS = mlr.Arms(np.eye(3))


def test_a_loop_carries_on_from_its_saved_state_without_compiling(tmp_path, key, dtype, compilations):
    agent = mlr.UCBMLR()
    state = fresh = agent.init(key, SPEC)
    for step in range(2):
        state, _ = agent.update(key, state, ARMS, step, 0.5)
        mlr.save_state(tmp_path, (state, jax.random.key(step), step))
    loaded, loaded_key, loaded_step = mlr.load_state(tmp_path, like=(fresh, key, 0))
    assert (loaded_key, loaded_step, type(loaded_step)) == (jax.random.key(1), 1, int)
    compilations.clear()
    assert_same_tree(agent.update(key, loaded, ARMS, 2, 0.5), agent.update(key, state, ARMS, 2, 0.5))
    assert not compilations
    assert [path.name for path in tmp_path.iterdir()] == ["state-2"]


def test_mistakes_and_damage_are_named_and_the_saved_state_stays(tmp_path, key):
    state = mlr.LinUCB().init(key, SPEC)
    with pytest.raises(mlr.InputError, match="holds no saved state"):
        mlr.load_state(tmp_path, state)
    mlr.save_state(tmp_path, state)
    before = contents(tmp_path)
    with pytest.raises(mlr.InputError, match=r"another agent, spec or precision: state\.learned"):
        mlr.load_state(tmp_path, mlr.LinUCB().init(key, SPEC.replace(dim=4)))
    with pytest.raises(mlr.InputError, match=r"state\[1\] is none of them"):
        mlr.save_state(tmp_path, (state, object()))
    with pytest.raises(mlr.InputError, match="runs on the host"):
        jax.jit(lambda state: mlr.save_state(tmp_path, state))(state)
    assert contents(tmp_path) == before
    for name in contents(tmp_path / "state-1" / "arrays"):
        (tmp_path / "state-1" / "arrays" / name).write_text("")
    with pytest.raises(mlr.InputError, match="state-1 is damaged"):
        mlr.load_state(tmp_path, state)
