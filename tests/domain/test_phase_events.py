"""What holds for the event of a phase that the rest of the code has never heard of."""

from folkmoot.domain import events as ev
from folkmoot.domain.tool_ledger import ToolLedger
from folkmoot.domain.tools import Intent


def pledge(agent, **keys):
    return ev.PhaseEvent(type="pledge.made", round=1, phase="pledge", agent=agent, **keys)


def test_it_ends_its_agents_side_effects_so_that_the_next_round_has_its_own():
    ledger, call = ToolLedger(), {"tool": "pay", "args": {}, "step": "paid"}

    def is_paid():
        return any(done.answers(Intent(**call), "round 2") for done in ledger.records_of("ann"))

    ledger.apply(ev.ToolCalled(agent="ann", key="k", request="round 1", **call))
    ledger.apply(ev.ToolReturned(agent="ann", key="k", once=True))
    ledger.apply(pledge("bo"))
    assert is_paid()
    ledger.apply(pledge("ann"))
    assert not is_paid()


def test_its_details_have_its_agents_own_values_and_only_the_marks_that_are_set():
    event = pledge("ann", coins=3, kept={"ann": {"pledged": 3}}, edited=False, clarified=True)
    assert event.details() == {"coins": 3, "kept": {"pledged": 3}, "clarified": True}
    assert pledge("ann", kept={"bo": {"owed": 3}}).details() == {"kept": {"bo": {"owed": 3}}}
