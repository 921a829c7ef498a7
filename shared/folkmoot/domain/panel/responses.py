"""Members' answers to one question as numbers, which can be weighted and averaged."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from folkmoot.domain.agents import Agent
from folkmoot.domain.base import Json
from folkmoot.domain.questions.question import Question
from folkmoot.slicing import paced

MEAN = "mean"


class Response(NamedTuple):
    """What one member who was asked made of a question."""

    member: Agent
    weight: float
    groups: tuple[str, ...]
    """Its group in each of the report's `by`."""
    answer: Any
    """None if it is missing."""
    probabilities: Mapping[str, float] | None


class Coding:
    """Turns the answers to a question into a share for each category, and numbers for a mean."""

    def __init__(self, question: Question, categories: Iterable[str]) -> None:
        self._question, self._type = question, question.answer_type
        self.categories = [] if question.score else list(categories)
        self.has_mean = self._type is not None and self._type.is_numeric
        self._values = (self._type.choices() if self._type else None) or {}

    def shares(self, answer: Any, probabilities: Mapping[str, float] | None) -> Mapping[str, float]:
        """Return how much an answer counts towards each category that it counts towards."""
        assert self._type is not None
        return probabilities or dict.fromkeys(self._type.counted_as(answer), 1.0)

    def number(self, answer: float, probabilities: Mapping[str, float] | None) -> float:
        if not probabilities:
            return answer
        return fmean([self._values[label] for label in probabilities], list(probabilities.values()))

    def likeliest(self, response: Response) -> Any:
        """Return the answer with the highest probability. One that was sampled stands."""
        if not (probabilities := response.probabilities):
            return response.answer
        label = max(sorted(probabilities), key=probabilities.__getitem__)
        return self._values.get(label, label)

    def summary(self, responses: Sequence[Response]) -> Json:
        """Return the weighted `share` and `mean` of those who answered, or None for nobody."""
        counted = [r for r in paced(responses) if r.answer is not None and r.weight]
        found: Json = {}
        if self.categories:
            found["share"] = self._weighted_shares(counted)
        if self.has_mean:
            numbers = [self.number(r.answer, r.probabilities) for r in paced(counted)]
            found[MEAN] = _weighted_mean(numbers, counted)
        for name, field in (self._question.fields or {}).items():
            if field.answer_type.is_numeric:
                numbers = [response.answer[name] for response in counted]
                found.setdefault(MEAN, {})[name] = _weighted_mean(numbers, counted)
        return found

    def _weighted_shares(self, responses: Sequence[Response]) -> dict[str, float | None]:
        totals = dict.fromkeys(self.categories, 0.0)
        for response in paced(responses):
            for label, share in self.shares(response.answer, response.probabilities).items():
                totals[label] = totals.get(label, 0) + share * response.weight
        whole = sum(response.weight for response in responses)
        return {name: part / whole if whole else None for name, part in totals.items()}


def _weighted_mean(numbers: Sequence[float], responses: Sequence[Response]) -> float | None:
    return fmean(numbers, [response.weight for response in responses]) if responses else None
