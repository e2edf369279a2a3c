// Data health: is what comes in recent, complete and understood?

import { get } from "./api.js";
import { badge, card, coded, empty, h, heading, hint, linkTo, stats, when } from "./dom.js";
import { count, duration, percent, rate } from "./format.js";
import { number, table, text } from "./table.js";

const section = (title, columns, rows, ...fine) =>
  card(title, rows.length ? table(columns, rows, 10) : empty(...fine));

export default async function (_, status) {
  const { sources, silent, unmatched, rejected, flows, mapped_share, notices } =
    await get("data-health");
  const lags = sources.map(({ lag_s }) => lag_s).filter((lag) => lag != null);
  const seen = (time) => (time == null ? hint("never") : when(time));
  const ratio = (value) =>
    value == null
      ? null
      : badge(`× ${value.toFixed(2)}`, value > 0.8 && value < 1.25 ? "good" : "warn");
  return [
    heading(
      "Data health",
      status.lagging && badge("Ingest is behind", "bad"),
      hint("Times are UTC."),
    ),
    sources.every(({ last_seen }) => last_seen == null) &&
      h(
        ".notice.warn",
        coded(
          "No telemetry has arrived from Kafka. `linkcast check` tests the brokers, the topics and their formats.",
        ),
      ),
    stats(
      [
        "Ingest lag",
        duration(lags.length ? Math.max(...lags) : null),
        lags.length ? "of the slowest topic" : "nothing was read from Kafka",
      ],
      ["Silent links", count(silent.length)],
      ["Unmatched names", count(unmatched.length)],
      ["Rejected records", count(rejected.reduce((sum, row) => sum + row.count, 0))],
      [
        "Flow bytes mapped",
        percent(mapped_share, 1),
        mapped_share == null ? "no recent flows" : "to a pair of nodes",
      ],
    ),
    notices.length > 0 &&
      section(
        "To look into",
        [text("Subject", "subject"), text("Problem", "problem"), text("What to do", "fix", coded)],
        notices,
      ),
    section(
      "Sources",
      [
        text("Topic", "topic"),
        text("Format", "format"),
        text("Latest measurement", "last_seen", (time) => time && when(time)),
        number("Lag", "lag_s", duration),
        number("Rejected", "rejected"),
      ],
      sources,
      "No sources",
    ),
    h(
      ".halves",
      section(
        "Silent links",
        [text("Link", "link", linkTo), text("Last heard", "last_seen", seen)],
        silent,
        "No link in service is silent",
      ),
      section(
        ["Rejected records", h("code", "linkcast rejected"), hint("shows them")],
        [text("Topic", "topic"), text("Reason", "reason"), number("Records", "count")],
        rejected,
        "Nothing was rejected",
      ),
    ),
    section(
      "Unmatched names",
      [
        text("Kind", "kind"),
        text("Name", "name"),
        text("Topic", "topic"),
        text("What to do", "fix", coded),
      ],
      unmatched,
      "Every name in the telemetry is in the topology",
    ),
    section(
      [
        "Flows against counters",
        hint("A ratio far from 1 points to a wrong sampling rate, or flows counted twice."),
      ],
      [
        text("Device", "device"),
        text("Interface", "interface"),
        number("Flows", "flow_bps", rate),
        number("Counters", "counter_bps", rate),
        number("Ratio", "ratio", ratio),
      ],
      flows,
      "Nothing to compare",
      "It takes flows that name their exporter and interface, and counters of the same port.",
    ),
  ];
}
