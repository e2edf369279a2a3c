// The drain planner: choose what goes out and when, see the verdict, and book it.

import { all, get, post } from "./api.js";
import { KINDS, bookingForm, bookingList } from "./bookings.js";
import {
  button,
  card,
  empty,
  fill,
  h,
  heading,
  hint,
  later,
  load,
  meter,
  remember,
  when,
} from "./dom.js";
import { iso, seconds } from "./format.js";
import { noTopology } from "./page-map.js";
import { number, table, text } from "./table.js";
import { banner, consequences, verdictBadge } from "./verdict.js";
import { Weathermap, legend, nameBox } from "./weathermap.js";

const HOUR = 3600;
const SEARCHED_DAYS = 7;
const forInput = (time) => iso(time).slice(0, 16);

export default async function (query, status, onrefresh) {
  const map = await get("map");
  if (!map.nodes.length) return [heading("Drain planner"), noTopology(status)];
  const planner = new Planner(map, status, query);
  onrefresh(async () => fill(planner.bookings, await planner.listBookings()));
  const booked =
    query.has("maintenance") &&
    (await all("maintenance", { past: true })).items.find(
      ({ id }) => id === query.get("maintenance"),
    );
  if (booked) planner.open(booked);
  else if (query.has("start")) planner.check();
  return [
    heading("Drain planner", hint("Is it safe to take this out of service?")),
    planner.element,
  ];
}

/** Everything that can be taken out, by a label such as `node Gdansk`. */
function catalogue({ nodes, links }) {
  const names = {
    nodes: nodes.map(({ node }) => node),
    links: links.filter(({ inbound }) => !inbound).map(({ link }) => link),
    circuits: links.map(({ circuit }) => circuit),
    sites: nodes.map(({ site }) => site),
    srlgs: links.flatMap(({ srlgs }) => srlgs),
  };
  const entries = Object.entries(names).flatMap(([kind, all]) =>
    all.filter(Boolean).map((name) => [kind, name]),
  );
  // Nodes and links go by their own names, unless one is named like the other.
  const labelled = new Map();
  for (const [kind, name] of entries) {
    const bare = (kind === "nodes" || kind === "links") && !labelled.has(name);
    labelled.set(bare ? name : `${KINDS[kind]} ${name}`, [kind, name]);
  }
  return labelled;
}

class Planner {
  constructor(map, status, query) {
    Object.assign(this, { map, now: seconds(status.now), booking: null });
    this.out = Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, query.getAll(kind)]));
    [this.chips, this.result] = [h(".row"), h(".stack")];
    this.bookings = h("div");
    load(this.bookings, () => this.listBookings());
    const onpick = ({ link, node }) =>
      link
        ? this.toggle("links", link.inbound ? link.link.slice(0, -":in".length) : link.link)
        : this.toggle("nodes", node.node);
    this.weathermap = new Weathermap({ onpick, marked: (thing) => this.isOut(thing) });
    this.weathermap.show(map);

    const labelled = catalogue(map);
    const picker = nameBox(
      "Link, node, circuit, site or SRLG",
      () => [...labelled.keys()],
      (label, box) => {
        this.toggle(...labelled.get(label));
        box.value = "";
      },
    );
    const start = seconds(query.get("start")) || Math.ceil(this.now / HOUR) * HOUR;
    this.start = h("input", { type: "datetime-local", required: true, value: forInput(start) });
    this.length = h("input", {
      required: true,
      value: query.get("duration") ?? "2h",
      pattern: String.raw`(\s*\d+\s*[dhms])+\s*`,
      title: "Such as 30m, 2h or 1d",
    });
    this.growth = h("input", {
      type: "number",
      required: true,
      value: query.get("growth") ?? 0,
      min: -90,
      max: 900,
    });
    const onsubmit = (event) => {
      event.preventDefault();
      this.check();
    };
    this.submit = h("button.primary", "Check");
    const form = h(
      "form.stack.padded",
      { onsubmit, oninput: () => this.changed() },
      h("label", "Take out of service", picker),
      this.chips,
      h("label", "Start (UTC)", this.start),
      h(".row", h("label", "Duration", this.length), h("label", "Extra traffic (%)", this.growth)),
      this.submit,
    );
    const chooser = h("section.card", this.weathermap.element, legend());
    this.element = h(
      ".stack",
      h(".planner", card("The work", form), chooser),
      this.result,
      card("Booked maintenance", this.bookings),
    );
    this.changed();
  }

  isOut({ link, node }) {
    const { links, circuits, nodes, sites, srlgs } = this.out;
    if (node) return nodes.includes(node.node) || sites.includes(node.site);
    return (
      links.includes(link.link) ||
      circuits.includes(link.circuit) ||
      link.srlgs.some((group) => srlgs.includes(group))
    );
  }

  toggle(kind, name) {
    const names = this.out[kind];
    this.out[kind] = names.includes(name)
      ? names.filter((other) => other !== name)
      : [...names, name];
    this.changed();
  }

  /** A verdict must never stand beside a question that it did not answer. */
  changed() {
    this.result.turn = null;
    fill(this.result).hidden = true;
    const chip = (kind, name) =>
      button([hint(KINDS[kind]), name, " ×"], () => this.toggle(kind, name), ".chip");
    const chips = Object.entries(this.out).flatMap(([kind, names]) =>
      names.map((name) => chip(kind, name)),
    );
    const editing =
      this.booking && button([hint("editing"), this.booking.id, " ×"], () => this.leave(), ".chip");
    this.submit.disabled = !chips.length && !editing;
    fill(
      this.chips,
      editing,
      chips.length
        ? chips
        : hint(
            "Click links or nodes on the map, or type a name. A link goes out in both directions.",
          ),
    );
    this.weathermap.draw();
  }

  open(booking) {
    this.booking = booking;
    for (const kind in KINDS) this.out[kind] = booking[kind];
    this.start.value = forInput(booking.start);
    this.length.value = `${Math.ceil((seconds(booking.end) - seconds(booking.start)) / 60)}m`;
    this.changed();
    this.check();
  }

  leave() {
    this.booking = null;
    this.changed();
  }

  listBookings() {
    return bookingList(this.bookings, this.open.bind(this), this.leave.bind(this));
  }

  check() {
    const { id, metrics, capacities, one_way } = this.booking ?? {};
    const [change, start, length] = [
      { ...this.out, metrics, capacities, one_way },
      iso(`${this.start.value}Z`),
      this.length.value,
    ];
    const question = {
      ...change,
      maintenance: id,
      start,
      duration: length,
      growth: 1 + this.growth.valueAsNumber / 100,
    };
    if (this.element.isConnected)
      remember(
        "drains",
        id
          ? { maintenance: id }
          : { ...this.out, start, duration: length, growth: this.growth.value },
      );
    const relist = () => load(this.bookings, () => this.listBookings());
    const build = async () => {
      const answer = await post("whatif", question);
      requestAnimationFrame(() => this.result.scrollIntoView({ behavior: "smooth" }));
      const title = [
        answer.verdict === "safe" ? "Other windows" : "Safer windows",
        hint(`The best of the next ${SEARCHED_DAYS} days`),
      ];
      const windows = card(
        title,
        later(() => this.windows(question), "Searching…"),
      );
      return [
        banner(answer),
        consequences(
          answer,
          this.map,
          h(".halves", windows, card("Book it", bookingForm(change, answer, this.booking, relist))),
        ),
      ];
    };
    this.result.hidden = false;
    load(this.result, build, "Routing the forecast traffic…");
  }

  async windows(question) {
    const { windows } = await post("whatif", {
      ...question,
      start: "now",
      until: `+${SEARCHED_DAYS}d`,
    });
    const take = (start) => () => {
      this.start.value = forInput(start);
      this.check();
    };
    const columns = [
      text("Start (UTC)", "start", when),
      text("Verdict", "verdict", verdictBadge),
      number("Fullest link", "peak_utilization", meter),
      number("", "start", (start) => button("Use", take(start))),
    ];
    return windows.length
      ? table(columns, windows)
      : empty("No window fits", "Try a shorter duration.");
  }
}
