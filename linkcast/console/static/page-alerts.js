// Alerts, each with its evidence and the way to its cause.

import { get, report } from "./api.js";
import { badge, card, empty, h, heading, hint, href, linkTo, when } from "./dom.js";
import { NONE, clock, count, duration, percent, rate, seconds, words } from "./format.js";
import { paged, searchable } from "./table.js";

const MOST = 2000;
const FIRST = ["link", "src", "dst", "time", "start", "end", "reasons", "cause", "probability"];
const TITLES = { bps: "Load", src: "From", dst: "To" };
const SHARES = /utilization|probability|loss|ape$|share|coverage|^limit$|^p90_/;

export function alertBadge({ state, severity }) {
  return state === "firing"
    ? badge(words(severity), severity === "critical" ? "bad" : "warn")
    : badge("Resolved");
}

/** Evidence differs by kind of alert, and its field names say what each value is. */
function value(name, given) {
  if (!present(given)) return NONE;
  if (Array.isArray(given)) {
    return typeof given[0] === "object"
      ? records(given)
      : given.map((one, index) => [index ? ", " : "", value(name, one)]);
  }
  if (typeof given === "object") return facts(given);
  if (typeof given === "boolean") return given ? "yes" : "no";
  if (typeof given === "string") {
    if (name === "link" || name === "links") return linkTo(given);
    return /^\d{4}-\d\d-\d\dT[\d:]{8}Z$/.test(given) ? when(given) : given;
  }
  if (name.endsWith("bps")) return rate(given);
  if (name.endsWith("_s")) return duration(given);
  return SHARES.test(name) ? percent(given, 1) : count(given);
}

const title = (name) => TITLES[name] ?? words(name.replace(/_(bps|s)$/, ""));

const present = (given) => given != null && given.length !== 0;
/** Postgres keeps no order of fields. */
const ordered = (fields) =>
  [...new Set([...FIRST, ...Object.keys(fields)])].filter((name) => name in fields);

function facts(fields) {
  const names = ordered(fields).filter((name) => present(fields[name]));
  return h(
    "dl",
    names.map((name) => [h("dt", title(name)), h("dd", value(name, fields[name]))]),
  );
}

function records(rows) {
  const names = ordered(rows[0]).filter((name) => rows.some((row) => present(row[name])));
  const line = (row) =>
    h(
      "tr",
      names.map((name) => h("td", value(name, row[name]))),
    );
  return h(
    ".scroll",
    h(
      "table",
      h(
        "tr",
        names.map((name) => h("th", title(name))),
      ),
      rows.map(line),
    ),
  );
}

function leads({ alert, labels, started_at }) {
  const to = (text, page, parameters) => h("a.button", { href: href(page, parameters) }, text);
  const place = labels.link ?? labels.node ?? labels.device;
  return h(
    ".row",
    labels.link && to("Open the link", "link", { name: labels.link, mark: started_at }),
    place && to("Show the map at that time", "map", { at: started_at, find: place }),
    labels.maintenance &&
      !report &&
      to("Open the drain planner", "drains", { maintenance: labels.maintenance }),
    alert === "model_drift" && to("Open model health", "models"),
    alert === "telemetry_stale" && to("Open data health", "data"),
  );
}

export function alertList(alerts, size = 30) {
  const entry = (alert) => {
    const { started_at, resolved_at, labels, evidence } = alert;
    const lasted = resolved_at
      ? `, for ${duration(seconds(resolved_at) - seconds(started_at))}`
      : "";
    const line = h(
      "summary",
      alertBadge(alert),
      h("b", words(alert.alert)),
      h("span", alert.summary),
      hint(clock(started_at) + lasted),
    );
    return h(
      "details.alert",
      { open: alerts.length === 1 },
      line,
      h(".stack.padded", h(".evidence", facts(labels), facts(evidence)), leads(alert)),
    );
  };
  return paged(alerts, size, (some) => some.map(entry));
}

export default async function (query, status) {
  const { items, total } = await get("alerts", { limit: MOST });
  if (!total) {
    const advice =
      "Congestion, unsafe maintenance, model drift and silent telemetry appear here. The `[congestion]` settings say what counts as congested.";
    return [heading("Alerts"), h(".card", empty("No alerts so far", advice))];
  }
  const describe = (alert) =>
    [alert.state, alert.severity, alert.alert, alert.summary, ...Object.values(alert.labels)].join(
      " ",
    );
  const [box, results] = searchable(items, describe, alertList, query.get("filter"));
  const note = `${count(status.firing)} firing. ${total > items.length ? `The newest ${count(items.length)} of ${count(total)} are here.` : ""}`;
  return [
    heading("Alerts", hint(note)),
    card(
      [
        "Firing, then the newest",
        hint("Open one for its evidence. Times are UTC."),
        h(".end", box),
      ],
      results,
    ),
  ];
}
