"""The safest times for a change."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forecaster.whatif.answer import Answer, Window
from forecaster.whatif.doubts import history_needed
from forecaster.whatif.question import Question, QuestionError, Situation
from forecaster.whatif.trial import Trial
from forecaster.whatif.verdict import Judgement

_PREFERENCE = "safe", "unknown", "unsafe"


def safest(situation: Situation, question: Question, until: float, count: int) -> Answer:
    """The answer for the best window, with the `count` best that do not overlap.

    They are as long as the question's, and lie between its start and `until`.
    """
    booking, step = question.booking, situation.step
    length = booking.end - booking.start

    def between(start: float, end: float) -> Trial:
        moved = replace(booking, start=start, end=end)
        return Trial.of(situation, replace(question, booking=moved))

    first = -(-max(booking.start, situation.now) // step) * step
    situation.check_reach("until", until)
    if first + length > until:
        raise QuestionError("until", "no window of that length fits in the range to search")
    pressure, width = between(first, until).pressure, -int(-length // step)
    starts = first + step * np.arange((until - length - first) // step + 1)
    spans = sliding_window_view(pressure, width)[: len(starts)]
    # One that the history is too short to vouch for comes after any other that stays under.
    history = situation.now - situation.survey.history.loads.start
    unproven = np.array([history_needed(s + length - situation.now) > history for s in starts])
    peaks, chosen = spans.max(1), list[int]()
    for place in np.lexsort((spans.mean(1), peaks.round(3), unproven & (peaks < 1), peaks >= 1)):
        if len(chosen) < count and all(abs(place - other) >= width for other in chosen):
            chosen.append(place)
    judged = [Judgement(between(start, start + length)) for start in starts[chosen].tolist()]
    judged.sort(key=lambda judgement: _PREFERENCE.index(judgement.outcome))
    return judged[0].answer().model_copy(update={"windows": [*map(_window, judged)]})


def _window(judgement: Judgement) -> Window:
    booking = judgement.trial.question.booking
    return Window(
        start=int(booking.start),
        end=int(booking.end),
        verdict=judgement.outcome,
        peak_utilization=judgement.hot[0].peak_utilization if judgement.hot else None,
    )
