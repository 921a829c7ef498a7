"""What a person types becomes a move, its fields and words."""

import pytest

from folkmoot.domain.questions.answers import AnswerError
from folkmoot.domain.questions.fields import ResolvedField
from folkmoot_services.cli.human_input.draft import Choice, Draft

FIELDS = {
    "price": ResolvedField(type="integer", max=9),
    "pay": ResolvedField(options=("cash", "by card")),
}
MOVES = {"bid": Choice(fields=FIELDS), "walk_away": Choice(needs_words=False)}


@pytest.mark.parametrize(
    ("line", "turn"),
    [
        ('/bid price=5 pay="by card" a=b', ("bid", {"price": "5", "pay": "by card"}, "a=b")),
        ("Walk away", ("walk_away", {}, "")),
        ("2", ("walk_away", {}, "")),
        ("I won't walk away", (None, {}, "I won't walk away")),
        ("/usr/bin is a path", (None, {}, "/usr/bin is a path")),
    ],
)
def test_one_line(line, turn):
    draft = Draft(MOVES, awaited=True)
    draft.take_line(line)
    assert (draft.move, draft.fields, draft.text) == turn


def test_a_value_keeps_its_spaces_where_no_words_follow():
    draft = Draft({"vote": Choice(fields=FIELDS, needs_words=False)}, awaited=True)
    draft.take_line("pay=by card price=5 or so")
    assert (draft.fields, draft.text) == ({"pay": "by card", "price": "5 or so"}, "")


def test_a_value_may_end_in_the_name_of_a_field():
    fields = FIELDS | {"why": ResolvedField()}
    draft = Draft({"vote": Choice(fields=fields, needs_words=False)}, awaited=True)
    draft.take_line("price=5 why=a fair price")
    assert (draft.fields, draft.text) == ({"price": "5", "why": "a fair price"}, "")


def test_what_is_missing_is_asked_for_piece_by_piece():
    draft, asked = Draft(MOVES, awaited=True), []
    for line in ["1", "5", "Cash.", "2"]:
        asked.append(draft.question)
        draft.take_reply(line)
    assert asked == ["move (1-2)", "price", "pay", "your words"]
    assert (draft.fields, draft.text, draft.question) == ({"price": 5, "pay": "cash"}, "2", None)


def test_a_bad_value_is_asked_for_again_and_the_move_can_be_changed():
    draft = Draft(MOVES, awaited=True)
    draft.take_reply("bid")
    with pytest.raises(AnswerError, match="at most 9"):
        draft.take_reply("10")
    assert draft.question == "price"
    draft.take_reply("/walk_away")
    assert (draft.move, draft.question) == ("walk_away", None)
