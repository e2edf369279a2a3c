// One link: its history and forecast, and what explains them.

import { get, report } from "./api.js";
import { chart, plotly, timesOf } from "./chart.js";
import {
  badge,
  card,
  choice,
  empty,
  fill,
  h,
  heading,
  hint,
  href,
  later,
  load,
  remember,
  stats,
} from "./dom.js";
import { NONE, clock, duration, percent, rate, seconds } from "./format.js";
import { alertList } from "./page-alerts.js";
import { stateBadges } from "./page-links.js";
import { number, table, text } from "./table.js";
import { ends } from "./weathermap.js";

const SPANS = { "6h": "6h", "1d": "1d", "7d": "7d", "400d": "All" };
const LEADS = { "0m": "Latest", "1h": "1h", "3h": "3h", "14d": "Furthest" };

export default async function (query, status, onrefresh) {
  plotly().catch(() => {}); // begun early; the chart reports a failure
  const [link, mark] = [query.get("name") ?? "", seconds(query.get("mark"))];
  const age = mark ? seconds(status.latest) - mark : 0;
  const chosen = {
    span: query.get("span") ?? (age < 80_000 ? "1d" : age < 600_000 ? "7d" : "400d"),
    lead: "1h",
  };
  const detail = await get("link", { link, ...chosen });
  const { now, opposite } = detail;
  const marks = mark ? [{ label: "alert", time: mark }] : [];
  const [top, traffic, probing] = [
    summary(detail),
    h("div", trafficChart(detail, marks)),
    later(() => probes(link, chosen.span, marks)),
  ];
  const onchange = (name) => (value) => {
    chosen[name] = value;
    remember("link", { name: link, span: chosen.span, mark: query.get("mark") });
    load(traffic, async () => trafficChart(await get("link", { link, ...chosen }), marks));
    if (name === "span") load(probing, () => probes(link, chosen.span, marks));
  };
  onrefresh(async (next) => {
    const zoomed = traffic.querySelector(".chart")?.layout?.xaxis.autorange === false;
    if (next.latest === status.latest || zoomed) return;
    status = next;
    const fresh = await get("link", { link, ...chosen });
    fill(top, [...summary(fresh).children]);
    fill(traffic, trafficChart(fresh, marks));
  });
  const controls = h(
    ".row.end",
    hint("Past forecasts"),
    choice("Lead time", LEADS, chosen.lead, onchange("lead")),
    hint("History"),
    choice("How far back", SPANS, chosen.span, onchange("span")),
  );
  const actions = h(
    ".row.end",
    opposite
      .slice(0, 1)
      .map((name) => h("a.button", { href: href("link", { name }) }, "Other direction")),
    now.src && h("a.button", { href: href("map", { find: link }) }, "Show on the map"),
    now.src &&
      !report &&
      h(
        "a.button.primary",
        { href: href("drains", { links: now.inbound ? opposite : link }) },
        "Plan a drain",
      ),
  );
  return [
    heading(link, stateBadges(now), hint(ends(now)), actions),
    top,
    card(
      ["Traffic", hint("UTC. Drag to zoom, double-click to reset."), !report && controls],
      traffic,
    ),
    h(
      ".halves",
      card(
        "Demands that cross it",
        later(() => demands(link)),
      ),
      card("Probes that cross it", probing),
    ),
    card(
      "Alerts",
      later(() => alerts(link)),
    ),
  ];
}

function peak(series, values) {
  const bin = values.reduce(
    (best, value, index) => ((value ?? -1) > (values[best] ?? -1) ? index : best),
    0,
  );
  return [values[bin], timesOf(series, values)[bin]];
}

function summary({ now, history, forecast }) {
  const share = (bps) =>
    now.capacity_bps && bps != null ? `${percent(bps / now.capacity_bps)} of capacity` : "";
  const highest = (label, [bps, time]) => [
    label,
    rate(bps),
    bps == null ? "" : [share(bps), clock(time).slice(5)].filter(Boolean).join(", at "),
  ];
  return stats(
    ["Now", rate(now.bps), share(now.bps)],
    ["Capacity", rate(now.capacity_bps), now.limit ? `congested from ${percent(now.limit)}` : ""],
    highest("Recent peak", peak(history, history.bps)),
    forecast
      ? highest("Forecast peak", peak(forecast, forecast.bps))
      : ["Forecast peak", NONE, "no forecast yet"],
  );
}

function trafficChart({ now, history, forecast }, marks) {
  if (!forecast && history.bps.every((bps) => bps == null)) {
    return empty(
      "No load in this range",
      "Choose a longer one, or see Data health for why this link is silent.",
    );
  }
  const x = timesOf(history, history.bps);
  const lines = [{ name: "Measured", x, y: history.bps, colour: "accent" }];
  if (history.forecast_bps.some((bps) => bps != null)) {
    const name = history.lead_s
      ? `Forecast ${duration(history.lead_s)} earlier`
      : "Forecast just before";
    lines.unshift({ name, x, y: history.forecast_bps, colour: "muted", dash: "dot" });
  }
  if (forecast) {
    const ahead = { x: timesOf(forecast, forecast.bps), colour: "second" };
    lines.push({
      ...ahead,
      name: "10% to 90% quantile",
      low: forecast.quantiles["0.1"],
      y: forecast.quantiles["0.9"],
    });
    lines.push({ ...ahead, name: "Forecast", y: forecast.bps });
  }
  const levels = [
    { label: "capacity", value: now.capacity_bps },
    { label: "limit", value: now.limit && now.limit * now.capacity_bps, below: true },
  ];
  return chart(lines, { levels, marks });
}

async function demands(link) {
  const { items, estimated } = await get("link/demands", { link, limit: 200 });
  if (!items.length)
    return empty(
      "No demands are known to cross it",
      "They are routed over core links that are in service, from flows or else from counters.",
    );
  const columns = [text("From", "src"), text("To", "dst"), number("On this link now", "bps", rate)];
  return [
    estimated && h(".padded", badge("Estimated from counters", "warn")),
    table(columns, items, 10),
  ];
}

async function probes(link, span, marks) {
  const found = await get("link/probes", { link, span, limit: 200 });
  if (!found.total)
    return empty(
      "No probe crosses it",
      "Loss here would go unseen. `linkcast status` suggests probes to add.",
    );
  const x = timesOf(found, found.most_loss);
  const lines = [
    { name: "Loss on the worst route", x, y: found.most_loss, colour: "muted", dash: "dot" },
    { name: "Loss on every route", x, y: found.least_loss, colour: "bad" },
  ];
  const columns = [
    text("Route", ({ src, dst, path }) => (path.length ? path : [src, dst]).join(" → ")),
    number("Sent", "sent"),
    number(
      "Loss",
      ({ sent, lost }) => lost / sent,
      (share) => percent(share, 2),
    ),
    number("Bad rounds", "bad_rounds"),
  ];
  return [chart(lines, { shares: true, short: true, marks }), table(columns, found.items, 4)];
}

async function alerts(link) {
  const { items } = await get("alerts", { link, limit: 200 });
  return items.length ? alertList(items, 10) : empty("No alerts on this link");
}
