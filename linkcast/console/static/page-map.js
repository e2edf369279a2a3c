// The weathermap page.

import { get } from "./api.js";
import {
  badge,
  card,
  empty,
  failure,
  fill,
  h,
  href,
  later,
  meter,
  remember,
  stats,
} from "./dom.js";
import { count, iso, seconds } from "./format.js";
import { alertBadge } from "./page-alerts.js";
import { TimeControl } from "./time-control.js";
import { Weathermap, legend, nameBox } from "./weathermap.js";

export function noTopology(status) {
  const advice = status.links
    ? "Ports are being measured, and are under Links. The map needs their topology: send it to the `linkcast.topology` topic, or load a file with `linkcast import`."
    : "Send links to the `linkcast.topology` topic or load them with `linkcast import`, and check the way in with `linkcast check`. `linkcast demo --serve` shows a simulated network.";
  return h(".card", empty("No topology yet", advice));
}

export default async function (query, status, onrefresh) {
  let map = await get("map");
  let unseen = true;
  if (!map.nodes.length) return noTopology(status);
  const [summary, problem, alerts] = [h(".stack"), h("div"), h("div")];
  const onpick = ({ link, node }) =>
    (location.hash = link
      ? href("link", { name: link.link })
      : href("links", { filter: node.node }));
  const weathermap = new Weathermap({ onpick, ownsWheel: true });
  const names = () => [...map.nodes.map(({ node }) => node), ...map.links.map(({ link }) => link)];
  const [box, list] = nameBox("Find a node or link", names, (name) => weathermap.find(name));
  box.classList.add("map-find");
  box.addEventListener("input", () => box.value || weathermap.find());
  weathermap.element.append(box, list, problem);

  const show = async (time) => {
    const [at, first] = [time && iso(time), unseen];
    unseen = false;
    try {
      if (time || !first) map = await get("map", { at });
    } catch (error) {
      // The last frame must not pass for this one.
      weathermap.canvas.hidden = summary.hidden = true;
      return void fill(
        problem,
        failure(error, () => control.go(time)),
      );
    }
    weathermap.canvas.hidden = summary.hidden = false;
    fill(problem);
    weathermap.show(map);
    fill(summary, summarize(map));
    if (first && query.has("find")) requestAnimationFrame(() => weathermap.find(query.get("find")));
    if (summary.isConnected) remember("map", { at });
    return map.time;
  };
  // What is being looked for was measured, even if its alert fired in the bin under way.
  const asked = Math.min(
    seconds(query.get("at")) || NaN,
    query.has("find") ? seconds(status.latest) : Infinity,
  );
  const control = new TimeControl(status, asked || null, show);
  fill(alerts, later(firing));
  onrefresh(async (next) => {
    control.update(next);
    fill(alerts, await firing());
  });
  const aside = h("aside.stack", summary, card("Firing now", alerts));
  return h(
    ".weathermap-page",
    h("section.card", weathermap.element, legend(), control.element),
    aside,
  );
}

function summarize({ links }) {
  const working = links.filter((link) => link.state === "up");
  const known = working.filter((link) => link.utilization != null);
  const over = known.filter((link) => link.limit && link.utilization >= link.limit).length;
  const fullest = known.toSorted((a, b) => b.utilization - a.utilization).slice(0, 8);
  const row = ({ link, utilization }) =>
    h("a.listed", { href: href("link", { name: link }) }, link, meter(utilization));
  const nothing = empty(
    "No utilization at this time",
    "It takes a load and a capacity. Data health shows what is missing.",
  );
  return [
    stats(
      ["Links", count(links.length)],
      ["Over their limit", count(over)],
      ["Out of service", count(links.length - working.length)],
      ["Unknown", count(working.length - known.length)],
    ),
    card("Fullest links", fullest.length ? fullest.map(row) : nothing),
  ];
}

async function firing() {
  const { items } = await get("alerts", { state: "firing", limit: 20 });
  const row = (alert) =>
    h(
      "a.listed",
      { href: href("alerts", { filter: alert.summary }) },
      h("span", alertBadge(alert), " ", alert.summary),
    );
  const rows = items
    .filter((alert) => alert.state === "firing")
    .slice(0, 20)
    .map(row);
  return rows.length ? rows : h(".listed", badge("No alerts", "good"));
}
