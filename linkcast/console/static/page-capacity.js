// The capacity report: what to upgrade, and by when.

import { all, report, request } from "./api.js";
import {
  badge,
  button,
  card,
  empty,
  failure,
  fill,
  h,
  heading,
  hint,
  linkTo,
  meter,
  stats,
} from "./dom.js";
import { count, duration, percent, rate, seconds } from "./format.js";
import { NO_LINKS } from "./page-links.js";
import { number, searchable, table, text } from "./table.js";

const QUARTER = 91 * 86400;

async function download() {
  const csv = report ? new Blob([report.csv]) : await (await request("GET", "capacity.csv")).blob();
  const address = URL.createObjectURL(csv);
  h("a", { href: address, download: "capacity.csv" }).click();
  URL.revokeObjectURL(address);
}

export default async function (query, status) {
  const { items, window_s, trend_s } = await all("capacity");
  if (!items.length) return [heading("Capacity"), h(".card", empty(...NO_LINKS))];
  const left = (date) => seconds(date) - seconds(status.now);
  const runOut = (date, { trend }) => {
    if (!date) return hint(trend);
    return left(date) <= 0
      ? badge("Already full", "bad")
      : left(date) < QUARTER
        ? badge(date, "warn")
        : date;
  };
  const columns = [
    text("Link", "link", linkTo),
    number("Capacity", "capacity_bps", rate),
    number("95th percentile", "p95_bps", rate),
    number("Utilization", "p95_utilization", meter),
    number("Worst single failure", "failure_utilization", meter),
    text("If this fails", "failure"),
    number("Growth in 30 days", "growth_30d", (growth, { trend }) =>
      trend === "rising" ? percent(growth, 1) : hint(percent(growth, 1)),
    ),
    text("Reaches its limit", "runs_out", runOut),
  ];
  const having = (test) => count(items.filter(test).length);
  const [box, results] = searchable(
    items,
    ({ link }) => link,
    (rows) => table(columns, rows),
    query.get("filter"),
  );
  const problem = h("div", { hidden: true });
  const save = () => download().catch((error) => (fill(problem, failure(error)).hidden = false));
  return [
    heading(
      "Capacity",
      hint(
        `Percentiles cover the last ${duration(window_s)}, and trends the last ${duration(trend_s)}.`,
      ),
      h(".end", button("Download CSV", save)),
    ),
    problem,
    stats(
      [
        "Over their limit",
        having((row) => row.limit && row.p95_utilization >= row.limit),
        "at the 95th percentile",
      ],
      [
        "Over it after one failure",
        having((row) => row.limit && row.failure_utilization >= row.limit),
        "of a circuit or a risk group",
      ],
      [
        "Reaching it in three months",
        having((row) => row.runs_out && left(row.runs_out) > 0 && left(row.runs_out) < QUARTER),
        "on their present trend",
      ],
      ["Capacity unknown", having((row) => row.capacity_bps == null)],
    ),
    card(["Links, the most exposed first", h(".end", box)], results),
  ];
}
