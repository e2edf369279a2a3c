// Every link as a table.

import { all } from "./api.js";
import { badge, card, empty, h, heading, hint, linkTo, meter } from "./dom.js";
import { plural, rate, words } from "./format.js";
import { number, searchable, table, text } from "./table.js";
import { ends } from "./weathermap.js";

export const NO_LINKS = [
  "No links yet",
  "Send a topology or interface counters, or load history with `linkcast import`. `linkcast check` tests the way in.",
];

export function stateBadges({ state, alerting, bps }) {
  const own =
    state !== "up"
      ? badge(words(state), "warn")
      : bps == null
        ? badge("No data")
        : badge("Up", "good");
  return h("span.row", own, alerting && badge("Alert", "bad"));
}

export default async function (query) {
  const { items } = await all("links");
  if (!items.length) return [heading("Links"), h(".card", empty(...NO_LINKS))];
  const columns = [
    text("Link", "link", linkTo),
    text("From and to", ends),
    text("State", "state", (_, link) => stateBadges(link)),
    number("Load", "bps", rate),
    number("Capacity", "capacity_bps", rate),
    number("Utilization", "utilization", meter),
  ];
  const describe = (link) => `${link.link} ${ends(link)} ${link.state}`;
  const [box, results] = searchable(
    items,
    describe,
    (rows) => table(columns, rows),
    query.get("filter"),
  );
  return [
    heading("Links", hint("Each direction is a link of its own.")),
    card([plural(items.length, "link"), h(".end", box)], results),
  ];
}
