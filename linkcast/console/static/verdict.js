// The answer to a what-if: the verdict, its reasons, and the network before and after.

import { chart, timesOf } from "./chart.js";
import { badge, card, h, hint, href, linkTo, meter, stats, when } from "./dom.js";
import { NONE, clock, duration, percent, rate } from "./format.js";
import { number, table, text } from "./table.js";
import { Weathermap, legend } from "./weathermap.js";

const VERDICTS = {
  safe: ["✓ Safe", "good"],
  unsafe: ["✕ Unsafe", "bad"],
  unknown: ["? Unknown", "warn"],
};

export const verdictBadge = (verdict) =>
  verdict ? badge(...VERDICTS[verdict]) : badge("Not checked yet");

export function banner({ verdict, reasons, start, end }) {
  const [title, tone] = VERDICTS[verdict];
  const head = h(".heading", h("h2", title), hint(`${clock(start)} to ${clock(end)} UTC`));
  return h(
    `.notice.${tone}`,
    { role: "status" },
    head,
    h(
      "ul",
      reasons.map((reason) => h("li", reason)),
    ),
  );
}

/** `next` is what the reader can do about it, which comes before the details. */
export function consequences(answer, map, next) {
  const {
    worst_failure: worst,
    time_to_congestion_s: wait,
    congested,
    hot,
    existing,
    moved,
    isolated,
  } = answer;
  const gaining = [...new Map([...congested, ...hot].map((link) => [link.link, link])).values()];
  const links = [
    text("Link", "link", linkTo),
    number("Before", "before_utilization", meter),
    number("After", "peak_utilization", meter),
    text("Congests at", "first_at", (time) => time && when(time)),
  ];
  const latency = (ms) => (ms == null ? NONE : `${ms < 0 ? "" : "+"}${ms.toFixed(1)} ms`);
  const demands = [
    text("Demand", ({ src, dst }) => `${src} → ${dst}`),
    number("Traffic", "bps", rate),
    number("Latency", "added_latency_ms", latency),
  ];
  const curve = answer.curves[0];
  return [
    stats(
      [
        "Traffic moved",
        rate(answer.moved_bps),
        answer.added_latency_ms ? `up to ${latency(answer.added_latency_ms)}` : "",
      ],
      [
        "At risk",
        rate(answer.at_risk_bps),
        isolated.length ? `isolates ${isolated.join(", ")}` : "no node is isolated",
      ],
      answer.displaced_bps > 0 && [
        "Displaced",
        rate(answer.displaced_bps),
        "with no known other way",
      ],
      ["Time to congestion", wait == null ? "None" : wait ? duration(wait) : "At once"],
      worst && [
        "After one more failure",
        worst.cut_off_bps ? `${rate(worst.cut_off_bps)} cut off` : percent(worst.peak_utilization),
        `if ${worst.failure} fails too`,
      ],
    ),
    beforeAndAfter(answer, map),
    next,
    h(
      ".halves",
      gaining.length > 0 && card("Links that gain load", table(links, gaining, 8)),
      curve?.after.length > 1 &&
        card([curve.link, hint("Utilization through the window")], curveChart(curve, answer)),
      moved.length > 0 && card("Demands that move", table(demands, moved, 8)),
      existing.length > 0 &&
        card(
          ["Congested either way", hint("These do not decide the verdict.")],
          table(links, existing, 8),
        ),
    ),
  ];
}

function curveChart({ link, start, before, after }, { step_s, hot }) {
  const x = timesOf({ start, step_s }, after);
  const lines = [
    { name: "Before", x, y: before, colour: "accent", dash: "dash" },
    { name: "After", x, y: after, colour: "second" },
  ];
  return chart(lines, {
    shares: true,
    levels: [{ label: "limit", value: hot.find((one) => one.link === link)?.limit }],
  });
}

/** Two maps that move together. */
function beforeAndAfter(answer, map) {
  // In a large network a drain moves a little traffic on hundreds of links.
  const slight = (peak) =>
    !peak.first_at &&
    peak.peak_utilization != null &&
    Math.abs(peak.peak_utilization - peak.before_utilization) < 0.01;
  const peaks = new Map(
    answer.changed
      .filter((peak) => !slight(peak) || answer.out.includes(peak.link))
      .map((peak) => [peak.link, peak]),
  );
  const out = new Set(answer.out);
  const onpick = ({ link }) => link && (location.hash = href("link", { name: link.link }));
  const onmove = (camera) =>
    maps.filter((other) => other.camera !== camera).forEach((other) => other.move(camera));
  const maps = ["before", "after"].map((side) => {
    const links = map.links.map((link) => {
      const peak = peaks.get(link.link);
      if (!peak && !out.has(link.link))
        return {
          ...link,
          state: link.state === "up" ? "unaffected" : link.state,
          utilization: null,
          alerting: false,
        };
      const utilization = peak?.[side === "after" ? "peak_utilization" : "before_utilization"];
      const state = side === "after" && out.has(link.link) ? "drained" : "up";
      return {
        ...link,
        utilization,
        state,
        alerting: false,
        bps: utilization && utilization * link.capacity_bps,
      };
    });
    const weathermap = new Weathermap({
      onpick,
      onmove,
      marked: ({ link }) => out.has(link?.link),
    });
    weathermap.show({ nodes: map.nodes.map((node) => ({ ...node, alerting: false })), links });
    return weathermap;
  });
  const side = (title, index) => h("div", h("h3.padded", title), maps[index].element);
  return card(
    [
      "On the map",
      hint("Each link's peak in the window. Plain lines change by less than 1% of their capacity."),
    ],
    h(".halves", ["Before", "After"].map(side)),
    legend(false),
  );
}
