import json
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

import mlr_jax as mlr
from mlr_jax.cli.main import main
from mlr_jax.experiments import settings
from mlr_jax.experiments.identity import _is_users_own
from mlr_jax.sweep import checkpoints, devices
from tests.experiments.interruptions import counting_rounds, crashing_after, signalled_after
from tests.helpers import assert_same_results, contents, final_regret, sweep
from tests.sweep.toy_envs import Constant

ENV = mlr.LinearBandit(dim=3, arms=4)
AGENTS = mlr.grid(mlr.LinUCB(), bonus=[0.5, 1.0])
SMALL = {"agents": AGENTS, "envs": ENV, "rounds": 20, "seeds": 5, "workers": 1}
SMALL_COMMAND = ["run", "--env", "LinearBandit(dim=3, arms=4)", "--agent", "LinUCB(bonus=[0.5, 1.0])"]
ALWAYS = 1e-9


@pytest.fixture(autouse=True)
def _chunks_of_two(monkeypatch):
    monkeypatch.setattr(devices, "_CPU_CHUNK_SEEDS", 2)


@pytest.fixture
def unbroken():
    return sweep(**SMALL)


@pytest.fixture
def stopped(tmp_path):
    """Seeds 0 and 1 are finished. The last two checkpoints have seeds 2 and 3 after 4 rounds and after 5."""
    with crashing_after(25):
        sweep(**SMALL, out=tmp_path, checkpoint_seconds=ALWAYS)
    return tmp_path


def newest_checkpoint(folder):
    return checkpoints.Checkpoints(folder).paths()[-1]


KINDS = {
    "contextual": (mlr.UCBMLR(), ENV, {"diagnostics": True}),
    "dueling": (mlr.LinDBTS(), mlr.DuelingBandit(dim=2, arms=3), {"actions": True}),
    "neural": (mlr.NCBFUCB(mlr.Neural(mlr.MLP((4,)))), mlr.BinaryBandit(dim=2, arms=3), {}),
    "episodic": (mlr.UCRLVTR(), mlr.RiverSwim(3, 4), {"actions": True}),
    "delayed": (mlr.LinTS(), ENV, {"batch": 3, "delay": 2, "warm_start": 6}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_sweep_that_crashes_again_and_again_gives_exactly_the_unbroken_results(kind, tmp_path):
    agent, env, options = KINDS[kind]
    options = options | {"rounds": 12, "seeds": 3, "stride": 5, "states": True, "workers": 1}
    for calls in (3, 11, 2):
        with crashing_after(calls):
            sweep(agent, env, out=tmp_path, checkpoint_seconds=ALWAYS, **options)
    with counting_rounds() as rounds:
        resumed = sweep(agent, env, out=tmp_path, **options)
    length = 12 + options.get("warm_start", 0)
    assert rounds.get(0, 0) + rounds[2] == 2 * length - 16
    assert_same_results(resumed, sweep(agent, env, **options))
    with counting_rounds() as rounds:
        assert_same_results(sweep(agent, env, out=tmp_path, **options), resumed)
    assert not rounds


def test_the_command_survives_real_kills(tmp_path, request):
    # A background job ignores SIGINT, and the command would inherit that.
    original = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, original))
    options = ["--rounds", "30000", "--seeds", "3", "--checkpoint-seconds", "0.01", "--workers", "1"]
    command = [*SMALL_COMMAND, *options, "--out", str(tmp_path)]
    for number, status in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        before = checkpoints.Checkpoints(tmp_path).paths()
        with subprocess.Popen([sys.executable, "-m", "mlr_jax", *command], stderr=subprocess.PIPE) as process:
            while process.poll() is None and checkpoints.Checkpoints(tmp_path).paths() == before:
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(mlr.InputError, match="another process is using"):
                sweep(**SMALL, out=tmp_path)
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            assert b"Traceback" not in process.stderr.read()
        assert process.returncode == status
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(devices, "_CPU_CHUNK_SEEDS", 64)
        resumed = sweep(AGENTS, ENV, rounds=30000, seeds=3, workers=1, out=tmp_path)
        assert_same_results(resumed, sweep(AGENTS, ENV, rounds=30000, seeds=3, workers=1))
    assert set(contents(tmp_path)) == {".lock", "results.parquet", "summary.csv", "regret.png"}


@pytest.mark.parametrize(
    ("number", "raised"), [(signal.SIGTERM, SystemExit), (signal.SIGINT, KeyboardInterrupt)]
)
def test_a_signal_saves_and_stops(number, raised, tmp_path):
    options = SMALL | {"rounds": 400, "workers": 2}
    handler = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
    original = signal.signal(number, handler)
    with signalled_after(30, number, raised):
        sweep(**options, out=tmp_path)
    assert signal.signal(number, original) == handler
    with pytest.raises(mlr.InputError, match="not finished"):
        mlr.load(tmp_path)
    with counting_rounds() as rounds:
        resumed = sweep(**options, out=tmp_path)
    assert rounds[0] + rounds[2] < 800 - 30
    assert_same_results(resumed, sweep(**options))


def test_more_seeds_run_only_the_new_ones(tmp_path):
    options = SMALL | {"actions": True, "out": tmp_path}
    first = sweep(**options)
    with counting_rounds() as rounds:
        more = sweep(**options | {"seeds": 7})
    assert rounds == {5: 20, 6: 20}
    np.testing.assert_array_equal(more[1].probes["action"][:5], first[1].probes["action"])
    assert more[0].run_seconds > first[0].run_seconds
    assert_same_results(more, sweep(**options | {"seeds": 7, "out": None}))
    assert_same_results(mlr.load(tmp_path), more)
    assert ",20,7," in (tmp_path / "summary.csv").read_text()


def test_an_unfinished_sweep_takes_more_seeds_and_other_threads(stopped):
    with counting_rounds() as rounds:
        more = sweep(**SMALL | {"seeds": 6, "workers": 6}, out=stopped)
    assert rounds == {2: 15, 3: 15, 4: 20, 5: 20}
    expected = sweep(**SMALL | {"seeds": 6})
    np.testing.assert_allclose(more[0].metrics["regret"], expected[0].metrics["regret"], rtol=1e-5)


def test_failed_seeds_stay_failed_and_the_stride_stays_as_the_seeds_grow(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "_MANY_SEEDS", 8)
    options = {"agents": mlr.LinUCB(), "envs": Constant(broken_share=0.5), "rounds": 200}
    with pytest.warns(mlr.FailedSeedsWarning):
        _, (grown,), (fresh,) = [
            sweep(**options, seeds=seeds, out=out) for seeds, out in ((8, tmp_path), (9, tmp_path), (9, None))
        ]
    assert (grown.recorded.size, fresh.recorded.size) == (200, 100)
    assert grown.failed_round.tolist() == fresh.failed_round.tolist()
    assert grown.failed[:8].any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rounds": 21}, "other rounds"),
        ({"seed": 1}, "other seed"),
        ({"seeds": 4}, "with 5 seeds"),
        ({"stride": 2}, "other stride"),
        ({"delay": 1}, "other delay"),
        ({"batch": 2}, "other batch"),
        ({"warm_start": 2}, "other warm_start"),
        ({"actions": True}, "other actions"),
        ({"agents": AGENTS[::-1]}, "other agents"),
        ({"envs": ENV.replace(noise=0.2)}, "other envs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_other_change_is_refused_and_touches_nothing(change, message, tmp_path):
    with crashing_after(1):
        sweep(**SMALL, out=tmp_path, checkpoint_seconds=ALWAYS)
    before = contents(tmp_path)
    with pytest.raises(mlr.InputError, match=message):
        sweep(**SMALL | change, out=tmp_path)
    assert contents(tmp_path) == before


def test_a_change_inside_the_users_own_function_is_refused(tmp_path):
    def run(scale):
        return sweep(
            mlr.Uniform(),
            Constant(),
            rounds=3,
            seeds=1,
            out=tmp_path,
            metrics={"own": lambda played: scale * played.feedback},
        )

    assert_same_results(run(2), run(2))
    with pytest.raises(mlr.InputError, match="other code in your own functions"):
        run(3)


def test_a_change_in_what_the_users_spec_says_is_refused(tmp_path):
    class Ranged(Constant):
        def spec(self, rounds):
            return super().spec(rounds).replace(reward_range=(0, high))

    high = 1
    sweep(mlr.Uniform(), Ranged(), rounds=3, seeds=1, out=tmp_path)
    high = 2
    with pytest.raises(mlr.InputError, match="other code in your own"):
        sweep(mlr.Uniform(), Ranged(), rounds=3, seeds=1, out=tmp_path)


def test_other_draws_from_jax_are_refused(stopped):
    with jax.threefry_partitionable(False), pytest.raises(mlr.InputError, match="other legacy_threefry"):
        sweep(**SMALL, out=stopped)


def test_users_own_code_is_told_from_the_librarys():
    assert not _is_users_own((mlr.NDBUCB(), mlr.NeuralUCB(), mlr.OPO(), mlr.AdversarialMDP(mlr.RiverSwim())))
    assert _is_users_own(mlr.UCBMLR(model=mlr.Neural(optimizer=optax.sgd(0.1))))
    assert _is_users_own(Constant())


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, Path.unlink])
def test_damage_to_any_file_of_a_checkpoint_is_noticed(damage, stopped, tmp_path_factory):
    files = contents(newest_checkpoint(stopped))
    assert len(files) > 3
    for name in files:
        copy = shutil.copytree(stopped, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)
        damage(newest_checkpoint(copy) / name)
        with pytest.warns(mlr.CheckpointWarning, match="sweep-25 is damaged"):
            *_, under_way = checkpoints.Checkpoints(copy).read()
        assert under_way["arrays"]["played"].tolist() == [4, 4]


@pytest.mark.parametrize("damaged", [1, 2])
def test_a_truncated_checkpoint_is_set_aside_and_its_work_done_again(damaged, stopped, unbroken):
    for path in checkpoints.Checkpoints(stopped).paths()[-damaged:]:
        for name in contents(path / "arrays"):
            truncate(path / "arrays" / name)
    remains = contents(newest_checkpoint(stopped))
    with pytest.warns(mlr.CheckpointWarning, match=r"sweep-2\d is damaged"), counting_rounds() as rounds:
        assert_same_results(sweep(**SMALL, out=stopped), unbroken)
    assert rounds[2] == (16 if damaged == 1 else 20)
    assert contents(stopped / "checkpoints" / "damaged-1-sweep-25") == remains


def test_large_results_are_written_once_and_kept(tmp_path, unbroken, monkeypatch):
    monkeypatch.setattr(checkpoints, "_KEEP_ARRAYS", 1)
    with crashing_after(45):
        sweep(**SMALL, out=tmp_path, checkpoint_seconds=ALWAYS)
    stored = checkpoints.Checkpoints(tmp_path)
    assert [path.name for path in stored.paths()] == [
        "sweep-20-kept",
        "sweep-40-kept",
        "sweep-44",
        "sweep-45",
    ]
    assert [piece["arrays"]["ids"].tolist() for piece in stored.read()] == [[2, 3], [0, 1], [4]]
    truncate(stored.paths()[0] / "header.json")
    with pytest.warns(mlr.CheckpointWarning), counting_rounds() as rounds:
        assert_same_results(sweep(**SMALL, out=tmp_path), unbroken)
    assert rounds == {0: 20, 1: 20, 4: 15}


@pytest.mark.parametrize(("seconds", "target"), [("1e-9", "sweep-26"), ("30", "results.parquet")])
def test_a_disk_that_takes_no_more_is_named_and_nothing_is_lost(seconds, target, stopped, unbroken, capsys):
    command = [*SMALL_COMMAND, "--rounds", "20", "--seeds", "5", "--workers", "1", "--out", str(stopped)]
    before, limits = contents(stopped), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        status = main([*command, "--checkpoint-seconds", seconds])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2
    assert f"{target}: File too large; what was saved before is untouched" in capsys.readouterr().err
    assert contents(stopped) == before
    assert_same_results(sweep(**SMALL, out=stopped), unbroken)


def test_a_users_files_among_the_checkpoints_are_kept(stopped):
    (stopped / "checkpoints" / "7").write_text("mine")
    sweep(**SMALL, out=stopped)
    assert contents(stopped / "checkpoints") == {"7": b"mine"}


def test_random_keys_and_float64_come_back_from_a_checkpoint(tmp_path, x64):
    class Keyed(mlr.Uniform):
        def start(self, key, spec):
            return key, jax.numpy.zeros(0), 1 + jax.random.uniform(key) / 2**40

        def learn(self, key, state, sample, step):
            return (jax.random.fold_in(state.learned[0], step), *state.learned[1:]), {}, jax.numpy.int32(0)

    options = {"agents": Keyed(), "envs": Constant(), "rounds": 4, "seeds": 2, "states": True, "workers": 1}
    with crashing_after(2):
        sweep(**options, out=tmp_path, checkpoint_seconds=ALWAYS)
    (key, _, number), (same_key, _, same_number) = (
        sweep(**options, out=out)[0].states.learned for out in (tmp_path, None)
    )
    assert (key == same_key).all()
    assert (number > 1).all()
    assert (number == same_number).all()


def test_a_checkpoint_of_format_version_1_still_resumes(tmp_path, unbroken):
    shutil.copytree(Path(__file__).parent / "format_1", tmp_path, dirs_exist_ok=True)
    with counting_rounds() as rounds:
        resumed = sweep(**SMALL, out=tmp_path)
    assert rounds == {2: 15, 3: 15, 4: 20}
    np.testing.assert_allclose(final_regret(resumed[1]), final_regret(unbroken[1]), rtol=1e-5)
    assert resumed.origins[0]["versions"]["jax"] == "0.10.2"


def test_a_checkpoint_from_a_later_release_is_named_and_kept(stopped):
    (newest_checkpoint(stopped) / "header.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(mlr.InputError, match="format version 99; upgrade"):
        sweep(**SMALL, out=stopped)
