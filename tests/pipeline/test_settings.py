import pytest

from recjax import InputError
from recjax.pipeline.recipe import recipe_for


def models(**settings):
    return recipe_for(None, settings, 0).models


def test_a_part_is_left_out_of_the_models_that_have_it():
    def left_out(**settings):
        return {task: model.without for task, model in models(**settings).items() if getattr(model, "without", "")}

    assert left_out(without="text+gate") == {"ratings": "text", "top_n": "text", "rationales": "gate"}
    assert left_out(**{"top_n.without": "text"}) == {"top_n": "text"}


def test_default_among_several_names_fills_the_other_questions():
    chosen = recipe_for("benefict,se-bper+,default", {}, 0).models
    assert {task: type(model).__name__ for task, model in chosen.items() if task != "highlights"} == {
        "ratings": "Benefict",
        "top_n": "NextItem",
        "rationales": "SeBperPlus",
        "opinions": "Aspects",
    }
    with pytest.raises(InputError, match="ratings"):
        recipe_for(["bias", "mf"], {}, 0)


@pytest.mark.parametrize("settings", [{"ratings.l2": "7"}, {"stacked.l2": 7}, {"ratings": {"l2": 7}}])
def test_a_setting_for_one_question(settings):
    chosen = models(**settings)
    assert (chosen["ratings"].l2, chosen["highlights"].l2) == (7, 3)


def test_one_questions_setting_goes_before_everyones():
    chosen = models(**{"rationales.epochs": 2, "epochs": 5})
    assert (chosen["ratings"].epochs, chosen["rationales"].epochs) == (5, 2)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"l2": 7}, "--ratings.l2=7 or --highlights.l2=7"),
        ({"without": "colour"}, "Unknown part 'colour'"),
        ({"top_n.without": "gate"}, "Unknown part 'gate'"),
        ({"top_n.l2": 7}, "Unknown setting 'l2'"),
        ({"rating.l2": 7}, "Unknown question or model 'rating'"),
    ],
)
def test_an_unclear_setting_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        models(**settings)
