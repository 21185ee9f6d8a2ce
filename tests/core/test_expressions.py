import pytest

import mlr_jax as mlr
from mlr_jax.core.expressions import to_expressions


def test_lists_make_a_product_in_the_order_written():
    expected = [mlr.LinUCB(ridge=ridge, bonus=bonus) for ridge in (1, 2) for bonus in (0.1, 0.2)]
    assert mlr.parse("LinUCB(ridge=[1, 2], bonus=[0.1, 0.2])") == expected
    assert mlr.grid(mlr.LinUCB(), ridge=[1, 2], bonus=[0.1, 0.2]) == expected


def test_presets_nested_grids_and_positional_arguments():
    expected = [mlr.UCBMLR.paper(model=mlr.Linear(degree=degree)) for degree in (1, 2)]
    assert mlr.parse("UCBMLR.paper(model=Linear(degree=[1, 2]))") == expected
    assert mlr.parse(" LinUCB(0.5, 2) ") == [mlr.LinUCB(bonus=0.5, ridge=2)]
    assert mlr.parse("Uniform") == [mlr.Uniform()]


def test_a_grids_labels_show_what_varies_even_at_its_default():
    agents = [mlr.UCBMLR(), *mlr.grid(mlr.LinUCB(), bonus=[0.5, 1.0])]
    assert to_expressions(agents) == ["UCBMLR()", "LinUCB(bonus=0.5)", "LinUCB(bonus=1.0)"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("linucb()", "did you mean LinUCB"),
        ("LinUCB(bonsu=1)", "did you mean bonus"),
        ("LinUCB(bonus=1", "cannot read"),
        ("LinUCB(bonus=[])", "a grid must have"),
        ("LinUCB(bonus=(1, 2))", "must be a number"),
        ("LinUCB(bonus=1+1)", "not a literal"),
        ("LinUCB(bonus=1, bonus=2)", "twice"),
        ("LinUCB(**{'bonus': 1})", "no argument"),
        ("LinUCB().replace(bonus=2)", "unknown name"),
        ("TableBandit('a.csv')", "missing a required argument: 'label'"),
        (f"LinUCB(bonus={[1] * 200}, ridge={[1] * 200})", "40,000"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(mlr.InputError, match=message):
        mlr.parse(text)


def test_text_is_never_evaluated(tmp_path):
    marker = tmp_path / "marker"
    with pytest.raises(mlr.InputError, match="unknown name open"):
        mlr.parse(f"LinUCB(bonus=open({str(marker)!r}, 'w'))")
    assert not marker.exists()


def test_a_registered_class_can_be_named_but_cannot_take_a_name():
    @mlr.register
    class Greedy(mlr.LinUCB):
        bonus: float = mlr.real(0.0)

    assert mlr.parse("Greedy(ridge=2)") == [Greedy(ridge=2)]
    with pytest.raises(mlr.InputError, match="already belongs"):
        mlr.register(Greedy, "LinUCB")
