"""A reply is read where its meaning is plain, and otherwise not at all."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from folkmoot.domain.external import public_fields
from folkmoot.domain.messages import LegalMove
from folkmoot.domain.questions import answer_types
from folkmoot.domain.questions.answers import (
    AnswerError,
    UnclearAnswerError,
    json_schema,
    read_answer,
    read_value,
)
from folkmoot.domain.questions.fields import FieldSpec, ResolvedField
from folkmoot.domain.questions.plain_values import read_option
from folkmoot.domain.questions.question import RenderedQuestion
from folkmoot_services.dialogue.amount_check import check_amounts

YES_NO = ("yes", "no")
PEOPLE = ("Ada Lovelace", "Ann", "Anna Lee", "孔子")
PRICE = ResolvedField(type="integer", min=100, max=30_000)


@pytest.mark.parametrize(
    ("reply", "options", "wanted"),
    [
        ("Yes.", YES_NO, "yes"),
        ('"NO"', YES_NO, "no"),
        ("**dogs.**", ("Cats", "Dogs"), "Dogs"),
        ("Next: **Ada\\_Lovelace**", PEOPLE, "Ada Lovelace"),
        ("**Answer:** Ann", PEOPLE, "Ann"),
        ("ada_lovelace", PEOPLE, "Ada Lovelace"),
        ("I pick Anna Lee", PEOPLE, "Anna Lee"),
        ("「孔子」。", PEOPLE, "孔子"),
        ("ＳＰＤ", ("SPD", "CDU"), "SPD"),
        ("Option A", ("B", "A"), "A"),
        ("I vote for Dr. Lee.", ("Dr. Lee", "Ann"), "Dr. Lee"),
        ("c++.", ("C", "C++"), "C++"),
        ("-1.", ("1", "-1"), "-1"),
        ("$48", ("36", "48"), "48"),
        ("B", ("B. 反对", "A. 支持"), "B. 反对"),
        ("b)", ("b) coffee", "a) tea"), "b) coffee"),
        ("Tea.", ("b) coffee", "a) tea"), "a) tea"),
        ("2", ("2. coffee", "1. tea"), "2. coffee"),
    ],
)
def test_a_decorated_option_is_recognised(reply, options, wanted):
    assert read_option(reply, options) == wanted


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        ("", YES_NO),
        ("maybe", YES_NO),
        ("yes or no", YES_NO),
        ("I have no idea", YES_NO),
        ("Yes? I do not know.", YES_NO),
        ("I cannot say yes", YES_NO),
        ("c)", YES_NO),
        ("Nobody", YES_NO),
        ("Annabel", PEOPLE),
        ("Anyone except Ann", PEOPLE),
        ("Ann is not my choice", PEOPLE),
        ("I oppose Ann.", PEOPLE),
        ("Anyone but Ann", PEOPLE),
        ("Against: Ann", PEOPLE),
        ("Ann is a liar, so I back her opponent.", PEOPLE),
        ("I have no vote, but many support Ann.", PEOPLE),
        ("Ann? Never.", PEOPLE),
        ("I hardly agree", ("agree", "disagree")),
        ("Ann or Anna Lee", PEOPLE),
        ("That is a hard one", ("A", "B")),
        ("c", ("A", "B", "D")),
        ("reject_offer", ("offer", "leave")),
        ("no deal", ("deal", "wait")),
        ("1.5", ("1", "2")),
        ("-1", ("1", "2")),
        ("b)", YES_NO),
        ("Option A", YES_NO),
        ("2", YES_NO),
        ("1", ("1. 2", "2. 1")),
        ("Ann...", PEOPLE),
        ("~~Ann~~", PEOPLE),
        ("Yes, there is no doubt.", YES_NO),
        ("Ann gets my vote, as taxes matter.", PEOPLE),
        ("48 months", ("36", "48")),
        ("<65", ("<18", "18-65", ">65")),
        ("+10%", ("-10%", "+20%")),
        ("us", ("US", "Us")),
    ],
)
def test_an_unclear_option_is_not_guessed(reply, options):
    assert read_option(reply, options) is None


BEFORE = ("", "Not ", "Never: ", "Anything but ", "Maybe ", "I would never pick ", "I doubt ", "¿")
BEFORE += ("Auf keinen Fall: ", "Pas ", "Ни за что ", "不是", "لا ", "My opponent: ", "No answer: ")
AFTER = (
    "",
    "?",
    "? Niemals!",
    ", no way.",
    " is wrong",
    "...",
    "，才怪。",
    "？いいえ",
    " नहीं",
    " 아님",
)
AFTER += (" (not)", ", or maybe not", "!?", " ❌", "\nJust kidding.", " değil")


@given(
    st.sampled_from(("Dogs", "yes", "SPD", "支持", "да", "B", "7", "b) tea", "Plan A")),
    st.sampled_from(BEFORE),
    st.sampled_from(AFTER),
    st.sampled_from(("{}", "**{}**", '"{}"', "I pick {}", "Answer: {}", "{}.")),
    st.booleans(),
)
@settings(max_examples=1500)
def test_an_option_in_doubt_or_denial_is_never_that_option(option, before, after, frame, inside):
    reply = (
        before + frame.format(option) + after if inside else frame.format(before + option + after)
    )
    assert read_option(reply, (option, "other")) == (None if before or after else option)


@given(st.text(st.characters(categories=("L", "N")), min_size=1, max_size=6), st.booleans())
def test_no_word_of_any_script_beside_an_option_is_ignored(word, first):
    assume(word.casefold() not in ("option", "answer", "choice", "vote", "move", "score", "next"))
    assert read_option(f"{word} Dogs" if first else f"Dogs {word}", ("Cats", "Dogs")) is None


@pytest.mark.parametrize(
    "raw",
    [
        *(
            "21.000 €",
            "21.500",
            "1,250",
            "0,125",
            "21,5",
            "2万1千",
            "20 Tsd.",
            "$2M",
            "2m",
        ),
        *("3 hundred", "1,500k", "10²", "50%", "50¢", "~20", "<20", "20+", "(20)", "2 lakh", "3/4"),
    ],
)
def test_a_sign_separator_or_magnitude_is_never_dropped(raw):
    with pytest.raises(UnclearAnswerError, match="digits alone"):
        read_value("price", ResolvedField(type="number"), raw)


@pytest.mark.parametrize(
    "raw", [21500, 21500.0, "21500", "$21,500.", "21 500 euros", "21.5K", "21.5 thousand"]
)
def test_a_number_is_read_as_people_write_it(raw):
    value = read_value("price", PRICE, raw)
    assert (value, type(value)) == (21500, int)


@pytest.mark.parametrize(
    "raw",
    [
        *(99, 30_001, 200.5, True, None, [200], {"price": 200}, float("nan"), float("inf")),
        *("", "cheap", "200 or 300", "200-300", "2e3", "-200", "−200", "-$200", "200 million"),
        *("200,5", "9" * 400, "Error: 503", "Retry in 300 seconds", "200 more would be too many"),
    ],
)
def test_a_number_is_never_clamped_rounded_or_picked(raw):
    with pytest.raises(AnswerError, match="price must be a whole number from 100 to 30000"):
        read_value("price", PRICE, raw)


@pytest.mark.parametrize(
    ("field", "raw", "wanted"),
    [
        (ResolvedField(type="integer", min=1, max=5), "4/5", 4),
        (ResolvedField(type="integer", min=1, max=5), "I give it 2 out of 5.", 2),
        (ResolvedField(type="integer"), "USD 450", 450),
        (ResolvedField(type="integer", min=0), 0, 0),
        (ResolvedField(type="number"), "–5", -5),
        (ResolvedField(type="integer"), "2万円", 20000),
        (ResolvedField(type="integer"), "5만 원", 50000),
        (ResolvedField(type="number"), "$1,250.50", 1250.5),
        (ResolvedField(type="number", max=10), "3.142", 3.142),
        (ResolvedField(type="boolean"), "No.", False),
        (ResolvedField(type="boolean"), True, True),
        (ResolvedField(options=YES_NO), False, "no"),
        (ResolvedField(), " half \ud800 ", "half ?"),
    ],
)
def test_each_type_of_field(field, raw, wanted):
    assert read_value("x", field, raw) == wanted


@given(st.text("0123456789,.-−kK $e/٣²ſ") | st.floats() | st.integers())
def test_whatever_is_read_fits_its_field(raw):
    for field, legal in (
        (PRICE, range(100, 30_001)),
        (ResolvedField(options=("1", "2")), ("1", "2")),
    ):
        try:
            value = read_value("x", field, raw)
        except AnswerError:
            continue
        assert value in legal


def test_a_field_is_queued_and_shown_to_programs_in_its_released_form():
    move = LegalMove(fields={"price": PRICE, "ok": ResolvedField(options=YES_NO)})
    price, options = {"type": "integer", "min": 100, "max": 30_000}, {"options": ["yes", "no"]}
    queued = move.model_dump(mode="json", exclude_defaults=True)
    assert queued == {"slots": {"price": price, "ok": options}}
    assert LegalMove.model_validate(queued) == move
    assert public_fields(move.fields) == {"price": price, "ok": {"type": "text", **options}}


def test_the_schema_is_flat_and_holds_the_bounds():
    assert json_schema({"price": PRICE, "ok": ResolvedField(options=YES_NO)}) == {
        "type": "object",
        "properties": {
            "price": {"type": "integer", "minimum": 100, "maximum": 30_000},
            "ok": {"type": "string", "enum": ["yes", "no"]},
        },
        "required": ["price", "ok"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("speech", "wrong"),
    [
        ("That is my best price.", None),
        ("It is yours for $24,000.", None),
        ("24k, or 24.000 € if you like, at 1,234.57 a month.", None),
        ("About $1,235 a month.", None),
        ("The sticker says 26,000, but I can do 24000.", None),
        ("I will take $5,000 off: $24,000.", None),
        ("It has done 30,000 miles in 3 years, with 2 owners.", None),
        ("It is yours for $23,500.", 23500),
        ("Call it 23 grand.", 23000),
        ("It is yours for 26,000.", 26000),
        ("It is yours for $5.", 5),
        ("24,000, though I could go to 21,000.", 21000),
    ],
)
def test_speech_may_not_name_another_price(speech, wrong):
    arguments = speech, {"price": 24000, "monthly": 1234.567}, lambda: "The sticker says 26000."
    if wrong is None:
        assert check_amounts(*arguments) is None
    else:
        with pytest.raises(AnswerError, match=f"named {wrong}, but your terms were price: 24000"):
            check_amounts(*arguments)


def test_a_number_is_rounded_to_its_decimals_and_never_past_a_bound():
    field = FieldSpec(type="number", min=5.8219, max="7.499", decimals=2).resolve({}, seed=0)
    assert (field.min, field.max) == (5.83, 7.49)
    assert read_value("rate", field, 6.19481370288) == 6.19
    with pytest.raises(AnswerError, match=r"from 5\.83 to 7\.49"):
        read_value("rate", field, 5.822)
    with pytest.raises(ValueError, match="needs `type: number`"):
        FieldSpec(decimals=2)


def test_an_answer_may_be_a_mapping_whether_or_not_it_comes_under_its_key(monkeypatch):
    class Points(answer_types.BooleanAnswer):
        def parse(self, raw):
            return raw

    monkeypatch.setattr(answer_types, "ANSWER_TYPES", (Points,))
    fields = {"answer": ResolvedField(type="boolean")}
    question, points = RenderedQuestion(ask="?", fields=fields, single=True), {"parks": 60}
    assert read_answer(question, points) == read_answer(question, {"answer": points}) == points
