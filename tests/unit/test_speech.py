"""A model's reply becomes one agent's spoken words."""

import pytest

from folkmoot.domain.answers import AnswerError
from folkmoot.domain.expressions import template
from folkmoot.domain.messages import Line
from folkmoot.domain.words import count_tokens
from folkmoot.prompting import fit
from folkmoot_services.agent.speech import clean, first_sentences, slips


def said(text, cut_off=False):
    return clean(text, "Dario Kovač", ["Amra Begić", "李明"], cut_off=cut_off)


@pytest.mark.parametrize(
    "reply",
    [
        "It is a good car.",
        "Dario: It is a good car.",
        "**Dario Kovač:** It is a good car.",
        'Dario Kovač (smiling): "It is a good car."',
        'Dario Kovač: "It is a good car." He pats the bonnet and',
        "“It is a good car.”",
        "*leans on the door* It is a good car.",
        "It is a good car.\nAmra: I will take it.\nDario: Splendid.",
        "It is a good car.\n李明：好。",
        "Dear Amra,\n\nIt is a good car.\n\nBest regards,\nDario",
        "It is a good car. [price: 21000]",
        '```json\n{"text": "It is a good car."}\n```',
    ],
)
def test_what_is_not_speech_is_dropped(reply):
    assert said(reply) == "It is a good car."


@pytest.mark.parametrize(
    "reply",
    [
        "Here is my offer: take it or leave it.",
        '"Cheap" is not the word that I would use.',
        "Amra, we open at 9:30.",
        "First the price.\nThen the loan.",
    ],
)
def test_speech_is_left_as_it_is(reply):
    assert said(reply) == reply


@pytest.mark.parametrize("reply", ["Amra: I will take it.", "Dario:", '{"error": "overloaded"}'])
def test_a_reply_with_none_of_the_agents_words_is_a_failed_attempt(reply):
    with pytest.raises(AnswerError):
        said(reply)


def test_a_reply_that_was_cut_off_loses_its_broken_sentence():
    assert said("Ask Dr. Lee. It is a good car. And the", True) == "Ask Dr. Lee. It is a good car."
    with pytest.raises(AnswerError):
        said("It is a good", True)


def test_rambling_is_cut_at_a_sentence():
    long = "This sentence goes on for a good while without saying much at all, as they do. "
    assert first_sentences(long * 5) == (long * 2).strip()
    assert first_sentences("Hi. Yes. No. Well.") == "Hi. Yes. No. Well."


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("The tyres are new.", 0),
        ("Hello, I'm Dario Kovač, and the tyres are new.", 0),
        ("Dario, the tyres are new.", 1),
        ("Well, what is your best price for this car?", 1),
        ("As an AI, I have no car.", 1),
    ],
)
def test_a_small_models_slips_are_noticed(text, count):
    heard = [Line(speaker="Amra", text="What is your best price for this car?")]
    assert slips(text, "Dario Kovač", heard, ()) == count


@pytest.mark.parametrize("budget", [60, 300, 2000])
@pytest.mark.parametrize("word", ["harbour ", "港口"])
def test_a_prompt_fits_its_budget_and_keeps_the_task_and_the_newest_line(budget, word):
    programs = template("{{ persona }}"), template("{{ transcript }}\n{{ task }}")
    lines = [f"Line {number}: {word * 5}" for number in range(500)]
    system, user = fit(programs, {"persona": word * 5000, "task": "Answer."}, lines, budget)
    assert count_tokens(system) + count_tokens(user) <= budget
    assert user.endswith("Answer.")
    assert "Line 0:" not in user
    assert "Line 499" in user or budget == 60
    assert "[…]" in system


def test_a_long_task_outlasts_the_rest_and_keeps_its_end():
    programs = template("{{ persona }}"), template("{{ task }}")
    for words, whole in ((250, True), (5000, False)):
        task = "Read this: " + "word " * words + "Should I sign?"
        system, user = fit(programs, {"persona": "calm " * 200, "task": task}, [], 500)
        assert count_tokens(system) + count_tokens(user) <= 500
        assert (user == task, user.endswith("Should I sign?")) == (whole, True)
