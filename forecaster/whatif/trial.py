"""A window's loads without a change and with it, among the other changes that are booked."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from forecaster.inference.arrays import Flags, Floats, Values, differing
from forecaster.inference.router import columns_of
from forecaster.whatif.question import Question, QuestionError, Situation
from forecaster.whatif.traffic import ForecastTraffic, GivenTraffic
from netmodel.change import Booking, Change
from netmodel.failures import isolated
from netmodel.limits import sustained
from netmodel.topology import Topology

MOST_PHASES = 64  # each costs two forecasts
_WORSE = 0.01  # of capacity: less does not make a link that is already congested the change's fault


@dataclass(frozen=True, eq=False)
class State:
    topology: Topology
    loads: Values  # [bin of the phase, column]
    capacity: Floats

    @property
    def utilization(self) -> Values:
        return np.asarray(self.loads / self.capacity.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Phase:
    """A part of the window within which no other booking begins or ends."""

    rows: slice  # of the trial's bins; two phases share the bin in which they meet
    before: State
    after: State
    changed: Flags  # by column: its load or its capacity
    pressed: Flags  # some traffic moves onto it, or it loses capacity
    isolated: list[str]


@dataclass(frozen=True, eq=False)
class Trial:
    """Arrays are [bin, column], for each bin that the window touches from `start` on."""

    situation: Situation
    question: Question
    traffic: ForecastTraffic
    start: int
    phases: list[Phase]
    overlapping: list[str]
    limit: Floats  # by column, as a utilization; infinite where it is switched off
    before: Values  # utilization; NaN where it is unknown
    after: Values
    pressed: Flags

    @classmethod
    def of(cls, situation: Situation, question: Question) -> Trial:
        survey, now, step = situation.survey, situation.now, situation.step
        _check(situation, question.booking)
        booking, plan = question.booking, situation.outlook.plan
        begin = max(booking.start, now)
        plan = plan.without(booking)
        others = [b for b in plan.bookings if b.start < booking.end and b.end > begin]
        edges = {edge for b in others for edge in (b.start, b.end) if begin < edge < booking.end}
        if len(edges) >= MOST_PHASES:
            raise QuestionError(
                "end",
                f"other bookings cut this time into more than {MOST_PHASES} parts: shorten it",
            )
        traffic = ForecastTraffic(situation, question.growth)
        if question.matrix is not None:
            traffic = GivenTraffic(situation, question.growth, matrix=question.matrix)

        first, phases = int((begin - now) // step), list[Phase]()
        # The last first, since a forecast that reaches furthest serves the earlier phases too.
        for start, end in reversed(list(pairwise([begin, *sorted(edges), booking.end]))):
            rows = slice(int((start - now) // step), -int((now - end) // step))
            phases.insert(0, _phase(traffic, question, plan.at(start), rows, first))

        shape = phases[-1].rows.stop, len(survey.keys)
        before, after = np.full((2, *shape), np.nan, np.float32)
        pressed = np.zeros(shape, np.bool_)
        for phase in phases:
            before[phase.rows] = np.fmax(before[phase.rows], phase.before.utilization)
            after[phase.rows] = np.fmax(after[phase.rows], phase.after.utilization)
            pressed[phase.rows] |= phase.pressed
        links = map(survey.current.link_of_series.get, survey.keys)
        limit = np.array([situation.limits.utilization_of(k) if k else np.inf for k in links])
        start, ids = now + first * step, [b.id for b in others]
        return cls(situation, question, traffic, start, phases, ids, limit, before, after, pressed)

    def held(self, values: Values) -> Values:
        """[first bin, column]: the level that lasts for as long as congestion must."""
        lasting = self.situation.limits.lasting_bins(self.situation.step)
        return np.asarray(sustained(values, lasting), np.float32)

    def congestion(self) -> tuple[Flags, Flags]:
        """[first bin, column]: where a link is past its limit, and where the change is why."""
        before, after = self.held(self.before), self.held(self.after)
        over = after >= self.limit
        pressed = self.held(-self.pressed.astype(np.float32)) < 0
        return over, over & pressed & ~((before >= self.limit) & (after < before + _WORSE))

    @property
    def rising(self) -> Flags:
        """The columns with a limit that end up fuller, or of which that cannot be told."""
        rising = np.zeros(len(self.limit), np.bool_)
        for phase in self.phases:
            before, after = phase.before, phase.after
            eased = after.loads.sum(0) <= 1.01 * before.loads.sum(0)
            rising |= phase.pressed & (~eased | (after.capacity < before.capacity))
        return rising & np.isfinite(self.limit)

    @property
    def isolated(self) -> list[str]:
        return sorted({node for phase in self.phases for node in phase.isolated})

    @property
    def pressure(self) -> Floats:
        """By bin: how near its limit the fullest link that gains load is, 1 being at it."""
        near = np.where(self.pressed, self.after / self.limit.astype(np.float32), 0)
        pressure = np.fmax.reduce(near, 1, initial=0).astype(np.float64)
        for phase in self.phases:
            pressure[phase.rows] += 1e3 * bool(phase.isolated)
        return np.asarray(pressure)

    def worst(self) -> tuple[Phase, int]:
        """The phase under the most pressure, and the bin of it."""
        pressure = self.pressure
        phase = max(self.phases, key=lambda p: (bool(p.isolated), pressure[p.rows].max()))
        return phase, int(pressure[phase.rows].argmax())


def _check(situation: Situation, booking: Booking) -> None:
    topology, now = situation.survey.current, situation.now
    if booking.end <= max(booking.start, now):
        raise QuestionError("end", "the window must end after it starts, and after now")
    situation.check_reach("end", booking.end)
    for part, names in vars(booking.change).items():
        if names and (lacking := Change(**{part: names}).unknown_names(topology)):
            raise QuestionError(part, f"the topology has no {', no '.join(lacking[:5])}")


def _phase(
    traffic: ForecastTraffic, question: Question, topology: Topology, rows: slice, first: int
) -> Phase:
    survey, change = traffic.situation.survey, question.booking.change

    def state(traffic: ForecastTraffic, topology: Topology) -> State:
        capacity = columns_of(topology, survey.keys).capacity
        return State(topology, traffic.loads(topology, rows), capacity)

    own = slice(rows.start - first, rows.stop - first)
    if question.only_traffic:
        columns = columns_of(topology, survey.keys)
        every = (columns.link >= 0) & ~columns.down & (columns.core | (question.matrix is None))
        before = state(ForecastTraffic(traffic.situation), topology)
        return Phase(own, before, state(traffic, topology), every, every, [])
    before, after = state(traffic, topology), state(traffic, change.apply(topology))
    changed, pressed = _affected(traffic, before, after, change)
    cut = isolated(topology, after.topology, change.nodes_out(topology))
    return Phase(own, before, after, changed, pressed, cut)


def _affected(
    traffic: ForecastTraffic, before: State, after: State, change: Change
) -> tuple[Flags, Flags]:
    survey = traffic.situation.survey
    moves = differing(traffic.shares(after.topology), traffic.shares(before.topology))
    carry = survey.failover(before.topology, after.topology).carry
    down = columns_of(after.topology, survey.keys).down
    changed = down != columns_of(before.topology, survey.keys).down
    changed |= ~np.isclose(before.capacity, after.capacity, equal_nan=True)
    pressed = changed & ~down & ~(after.capacity > before.capacity)
    for moved in (moves, carry):
        changed[moved.indices] = True
        pressed[moved.indices[moved.data > 0]] = True
    if isinstance(traffic, GivenTraffic) and change.nodes_out(before.topology):
        # A site's other nodes take over, with no path changing.
        gained = after.loads[0] > 1.000001 * before.loads[0]
        changed, pressed = changed | gained, pressed | gained
    return changed, pressed & ~down
