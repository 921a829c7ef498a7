"""Prompts, message by message: those that a run sent, and a scenario's samples."""

from folkmoot.domain.base import Json
from folkmoot.records.prompts import ModelCall
from folkmoot.rehearsal.samples import SamplePrompt
from folkmoot_services.cli.terminal import out, safe


def print_call(call: ModelCall) -> None:
    _print_heading(call.agent, call.purpose, f"{call.run} {call.step}")
    if call.messages is None:
        _warn(
            "This release cannot derive the prompt. `folkmoot replay` says where the run differs."
        )
    elif call.reworded:
        _warn("This is how this release words the prompt. The one that was sent differed.")
    _print_messages(call.messages or [], call.left_out)
    _print_block("reply", _with_tool_calls(call.reply, call.tool_calls), "green")
    if call.letters:
        shares = ", ".join(f"{letter} {share:.3g}" for letter, share in call.letters.items())
        _print_block("probabilities", shares, "green")
    if call.shared:
        out.print(safe("An identical request paid for this reply.", "dim"))
    if call.fault:
        _warn(call.fault)


def print_sample(sample: SamplePrompt) -> None:
    if sample.messages is None:
        failed = f"\nA rehearsal failed, and none got through {sample.place}. {sample.fault}"
        _warn(failed if sample.fault else f"\nNo rehearsal reached {sample.place}.")
        return
    _print_heading(
        sample.agent, sample.place, "; ".join(filter(None, (f"step: {sample.step}", sample.arms)))
    )
    _print_messages(sample.messages, sample.left_out)


def _print_heading(agent: str | None, what: str, where: str) -> None:
    title = f"{agent}: {what}" if agent else what
    out.print(safe(f"\n=== {title}", "bold") + safe(f"  ({where})", "dim not bold"))


def _print_messages(messages: list[Json], left_out: tuple[str, ...]) -> None:
    if left_out:
        _warn(f"Cut to fit: {', '.join(left_out)}.")
    for message in messages:
        text = _with_tool_calls(message["content"], message.get("tool_calls"))
        _print_block(message["role"], text, "cyan")


def _with_tool_calls(text: str, calls: list[Json] | None) -> str:
    """Add a line to `text` for each call, with the arguments as the model wrote them."""
    functions = (call["function"] for call in calls or ())
    lines = (f"{function['name']}({function['arguments']})" for function in functions)
    return "\n".join(filter(None, (text, *lines)))


def _print_block(label: str, text: str, colour: str) -> None:
    out.print(safe(f"--- {label}", colour))
    out.print(safe(text), soft_wrap=True)


def _warn(text: str) -> None:
    out.print(safe(text, "yellow"))
