"""Steps to try in place of one that is illegal: the same after a skew or a shift."""

from collections.abc import Iterator

from sureloop.language.steps import Step
from sureloop.schedule.by_hand.outline import Outline

_FACTORS = (1, 2, 3, 4)


def remedies(outline: Outline, step: Step) -> Iterator[list[Step]]:
    """The simplest first. `outline` is as it was before the step."""
    arguments = step.arguments
    if step.name == "fuse":
        for more in range(1, 9):
            yield [Step("fuse", {**arguments, "shift": arguments["shift"] + more})]
    elif step.name in ("tile", "interchange"):
        labels = arguments.get("loops") or [arguments["first"], arguments["second"]]
        for own in outline.loops.values():
            nested = [label for loop in own for label in labels if loop.matches(label)]
            if len(nested) == len(labels):
                yield from ([*before, step] for before in _leanings(outline, nested))
                return
    elif step.name in ("parallel", "vectorize", "jam"):
        yield from _wavefronts(outline, step)


def _leanings(outline: Outline, labels: list[str]) -> Iterator[list[Step]]:
    """The inner loops lean by the outer ones, and each of several namesakes lags the last."""
    outer, *inner = labels
    siblings = max(len(outline.named(label)) for label in inner)
    for lag in (0, 1, 2) if siblings > 1 else (0,):
        for factor in range(0 if lag else 1, max(lag * siblings, _FACTORS[-1]) + 1):
            skews = [_skew(label, outer, factor) for label in inner if factor]
            shifts = [
                Step("shift", {"loop": loop.label, "by": lag * number})
                for label in inner
                for number, loop in enumerate(outline.named(label))
                if lag * number
            ]
            yield [*skews, *shifts]
            if len(inner) > 1:
                yield [
                    *skews,
                    *shifts,
                    *(_skew(b, a, 1) for a, b in zip(inner, inner[1:], strict=False)),
                ]


def _wavefronts(outline: Outline, step: Step) -> Iterator[list[Step]]:
    """With two loops that both carry dependences, the outer one is made to carry them all."""
    label = step.arguments["loop"]
    for own in outline.loops.values():
        for place, loop in enumerate(own):
            if loop.matches(label) and place:
                outer = own[place - 1].name
                for factor in _FACTORS:
                    more = [_skew(label, outer, factor - 1)] * (factor > 1)
                    yield [*more, _skew(outer, label, 1), step]
                return


def _skew(loop: str, by: str, factor: int) -> Step:
    return Step("skew", {"loop": loop, "by": by, "factor": factor})
