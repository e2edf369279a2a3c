"""The `verdicts` stream, and `maintenance_unsafe` alerts."""

from hashlib import sha256
from typing import Any

from forecaster.whatif.answer import Verdict
from forecaster.whatif.question import Question, QuestionError, Situation
from forecaster.whatif.verdict import judge
from graphstore.alerts import Alert
from linkcast.alerting import Condition
from linkcast.jobs.run import Moment, Run
from linkcast.settings import Settings
from linkcast.text import rfc3339
from linkcast.whatif import situation_at
from netmodel.change import Booking
from netmodel.limits import CLEARED
from netmodel.settings import HOUR

_FAR_EVERY = 6 * HOUR  # between checks of a window that lies beyond the horizon
_FAR_A_RUN = 8  # the rest wait a step, so that a full calendar cannot hold up the alerts
_EVIDENCE = "start", "end", "reasons", "congested", "isolated", "at_risk_bps"

Body = dict[str, Any]


class Verdicts:
    """It looks at every step, so that a new booking or a failure need not wait for a forecast."""

    name = "verdicts"

    def __init__(self, settings: Settings) -> None:
        self.period = settings.step
        self._settings = settings

    def run(self, run: Run) -> None:
        moment, state = run.moment, run.states.get(self.name, {})
        pending = [b for b in moment.view.bookings if b.end > moment.view.now]
        latest, checks = (
            {b.id: state[part][b.id] for b in pending if b.id in state.get(part, {})}
            for part in ("latest", "checks")
        )
        bases = {booking.id: self._basis(booking, pending, moment) for booking in pending}
        due = [
            b for b in pending if self._is_due(b, bases[b.id], checks.get(b.id), moment.boundary)
        ]
        near = sum(self._is_near(booking, moment.boundary) for booking in due)
        # The furthest first, since its forecast serves the nearer ones too.
        for booking in sorted(due[: near + _FAR_A_RUN], key=lambda booking: -booking.end):
            checks[booking.id] = {"basis": bases[booking.id], "at": moment.boundary}
            if any(planned.id == booking.id for planned in moment.outlook.plan.bookings):
                verdict = _verdict(situation_at(moment, run.states), booking)
                body = verdict.model_dump(mode="json", include=set(Verdict.model_fields))
                body = {"maintenance": booking.id, **body}
                run.publish("verdicts", booking.id, body)
                latest[booking.id] = body | {"checked_at": rfc3339(moment.view.now)}
            else:  # the work was seen to end early
                latest.pop(booking.id, None)
        if (latest, checks) != (state.get("latest", {}), state.get("checks", {})):
            run.state = {"latest": latest, "checks": checks}
        unsafe = [body for body in latest.values() if body["verdict"] == "unsafe"]
        run.alert("maintenance_unsafe", map(_condition, unsafe), lambda a: _held(a, latest))

    def _is_near(self, booking: Booking, boundary: int) -> bool:
        return booking.start < boundary + self._settings.forecast.horizon

    def _basis(self, booking: Booking, pending: list[Booking], moment: Moment) -> str:
        """What a verdict rests on, other than traffic: when this changes it is due at once."""
        together = [b for b in pending if b.start < booking.end and b.end > booking.start]
        near = self._is_near(booking, moment.boundary)
        changed_at = moment.view.timeline.times[-1] if near else None
        return sha256(repr((together, changed_at, moment.degraded)).encode()).hexdigest()[:16]

    def _is_due(self, booking: Booking, basis: str, last: Body | None, boundary: int) -> bool:
        if not last or last["basis"] != basis:
            return True
        every = self._settings.forecast_every
        if not self._is_near(booking, boundary):
            every *= -(-_FAR_EVERY // every)
        # However rare forecasts are, there is a last word before the work begins.
        closing = last["at"] < booking.start - 2 * self.period <= boundary
        return bool(closing or boundary // every > last["at"] // every)


def _verdict(situation: Situation, booking: Booking) -> Verdict:
    try:
        return judge(situation, Question(booking))
    except QuestionError as error:
        return Verdict(
            verdict="unknown",
            reasons=[str(error)],
            causes=["unanswerable"],
            start=int(booking.start),
            end=int(booking.end),
            step_s=situation.step,
            model=situation.model,
        )


def _condition(body: Body) -> Condition:
    summary = f"{body['maintenance']} at {body['start']} is unsafe: {body['reasons'][0]}"
    evidence = {name: body[name] for name in _EVIDENCE} | {"congested": body["congested"][:10]}
    return Condition({"maintenance": body["maintenance"]}, summary, evidence)


def _held(alert: Alert, latest: dict[str, Body]) -> bool:
    """For the same window, until it is safe by a margin: `unknown` is no all-clear."""
    body = latest.get(alert.labels["maintenance"])
    if not body or any(body[edge] != alert.evidence[edge] for edge in ("start", "end")):
        return False
    near = (k for k in body["hot"] if (k["peak_utilization"] or 0) >= CLEARED * k["limit"])
    return body["verdict"] == "unknown" or any(near)
