"""Safe, unsafe or unknown, and why."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecaster.inference.arrays import Flags, Indices
from forecaster.whatif.answer import Answer, Cause, Curve, LinkLoad, Outcome
from forecaster.whatif.doubts import Doubt, doubts, listed
from forecaster.whatif.effects import displaced, effects, rounded
from forecaster.whatif.failures import worst_further_failure
from forecaster.whatif.question import Question, Situation
from forecaster.whatif.trial import Trial
from netmodel.rates import bit_rate

_HOT, _CURVES = 10, 5


def judge(situation: Situation, question: Question) -> Answer:
    return Judgement(Trial.of(situation, question)).answer()


@dataclass(frozen=True, eq=False)
class Judgement:
    trial: Trial

    @cached_property
    def _congestion(self) -> tuple[Flags, Flags]:
        return self.trial.congestion()

    @cached_property
    def _congested(self) -> Flags:
        return np.asarray(self._congestion[1].any(0))

    @cached_property
    def _displaced(self) -> float:
        return displaced(self.trial)

    @cached_property
    def _doubts(self) -> list[Doubt]:
        found = doubts(self.trial)
        if bps := self._displaced:
            reason = f"{bit_rate(bps)} of edge traffic has no failover group to move to"
            found.append(Doubt("displaced", reason, np.zeros_like(self._congested)))
        return found

    @cached_property
    def outcome(self) -> Outcome:
        """Congestion decides only where no doubt touches the forecast that shows it."""
        if self.trial.situation.lagging:
            return "unknown"
        credible = self._congested.copy()
        for doubt in self._doubts:
            credible &= False if doubt.columns is None else ~doubt.columns
        if credible.any() or self.trial.isolated:
            return "unsafe"
        return "unknown" if self._doubts else "safe"

    @cached_property
    def hot(self) -> list[LinkLoad]:
        return self._loads(self.trial.rising)[:_HOT]

    def answer(self) -> Answer:
        trial, situation = self.trial, self.trial.situation
        booking, (over, caused) = trial.question.booking, self._congestion
        congested, wait = self._loads(self._congested, caused), None
        start = max(booking.start, situation.now)
        if congested:
            first = trial.start + int(caused.any(1).argmax()) * situation.step
            wait = max(0, round(first - start))
        found = self._findings(congested)
        return Answer(
            verdict=self.outcome,
            reasons=[reason for _, reason in found] or [self._why_safe()],
            causes=list(dict.fromkeys(cause for cause, _ in found)),
            start=int(booking.start),
            end=int(booking.end),
            step_s=situation.step,
            model=situation.model,
            congested=congested,
            existing=self._loads(over.any(0) & ~self._congested),
            hot=self.hot,
            time_to_congestion_s=wait,
            displaced_bps=self._displaced,
            isolated=trial.isolated,
            worst_failure=worst_further_failure(trial),
            overlapping=trial.overlapping,
            out=sorted(booking.change.links_out(situation.survey.current)),
            changed=self._loads(np.any([phase.changed for phase in trial.phases], 0)),
            curves=[self._curve(load.link) for load in self.hot[:_CURVES]],
            **vars(effects(trial, self._congested)),
        )

    def _findings(self, congested: list[LinkLoad]) -> list[tuple[Cause, str]]:
        found: list[tuple[Cause, str]] = []
        if self.trial.isolated:
            found.append(("isolation", f"it isolates {listed(self.trial.isolated)}"))
        if congested:
            worst, *rest = congested
            reason = (
                f"{worst.link} reaches {worst.peak_utilization:.0%}, past its {worst.limit:.0%}"
            )
            others = f"; also congested: {listed([load.link for load in rest])}" if rest else ""
            found.append(("congestion", f"{reason} limit{others}"))
        doubted = [(doubt.cause, doubt.reason) for doubt in self._doubts]
        return doubted + found if self.outcome == "unknown" else found + doubted

    def _why_safe(self) -> str:
        if not self.hot or self.hot[0].peak_utilization is None:
            return "no link with a limit gains load"
        link, peak = self.hot[0].link, self.hot[0].peak_utilization
        return f"the fullest link that gains load, {link}, peaks at {peak:.0%}"

    def _loads(self, chosen: Flags, over: Flags | None = None) -> list[LinkLoad]:
        """These columns, the fullest first."""
        trial, columns = self.trial, np.flatnonzero(chosen)
        over = self._congestion[0] if over is None else over
        before, after = (np.fmax.reduce(u[:, columns], 0) for u in (trial.before, trial.after))
        capacity = np.fmin.reduce([phase.after.capacity[columns] for phase in trial.phases])
        first = trial.start + over[:, columns].argmax(0) * trial.situation.step
        order: Indices = np.argsort(-after, kind="stable")
        return [
            LinkLoad(
                link=trial.situation.survey.keys[column],
                first_at=int(first[place]) if over[:, column].any() else None,
                peak_utilization=rounded(after[place]),
                before_utilization=rounded(before[place]),
                limit=rounded(trial.limit[column]),
                capacity_bps=rounded(capacity[place]),
            )
            for place, column in zip(order, columns[order], strict=True)
        ]

    def _curve(self, link: str) -> Curve:
        trial = self.trial
        column = trial.situation.survey.history.loads.index[link]
        before, after = ([*map(rounded, u[:, column])] for u in (trial.before, trial.after))
        return Curve(link=link, start=trial.start, before=before, after=after)
