// Painting the map. Detail follows the room: a crowded map labels only what is hot.

import { colour } from "./dom.js";
import { BANDS, band, percent } from "./format.js";

const HOT = 0.75;
const CROWD = 250; // arrows in view
const LONGEST_LABEL = 24;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const isOut = ({ state }) => state === "down" || state === "drained";
export const nodeRadius = (length) => clamp(length / 16, 1.6, 8);

export function palette() {
  const named = ["card", "text", "muted"].map((name) => [name, colour(name)]);
  const loads = BANDS.map((_, index) => colour(`load-${index}`));
  const font = getComputedStyle(document.body).fontFamily;
  return {
    ...Object.fromEntries(named),
    loads,
    font,
    faint: colour("muted", 0.3),
    alarm: colour("bad", 0.35),
    chosen: colour("accent", 0.45),
  };
}

/** `marked` says which links and nodes to highlight. In a crowd, the links of the node in `focus` stand out. */
export function paint(pen, { nodes, arrows }, length, colours, marked, focus) {
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  const outside = (a, b, axis, size) =>
    Math.max(a[axis], b[axis]) < -20 || Math.min(a[axis], b[axis]) > size + 20;
  const visible = (a, b) => !outside(a, b, 0, width) && !outside(a, b, 1, height);
  const shown = arrows.filter(({ tail, tip }) => visible(tail, tip));
  const dots = nodes.filter(({ place }) => visible(place, place));
  const [thickness, radius] = [clamp(length / 24, 1.6, 6), nodeRadius(length)];

  const crowded = shown.length > CROWD;
  const focused = crowded && focus;
  const matters = ({ link }) => {
    if (focused) return link.src === focus || link.dst === focus;
    return link.utilization >= HOT || link.alerting || isOut(link) || marked({ link });
  };
  const [front, back] = [shown.filter(matters), shown.filter((arrow) => !matters(arrow))];
  pen.globalAlpha = focused ? 0.2 : crowded ? 0.7 : 1;
  for (const arrow of back) paintArrow(pen, arrow, thickness, colours);
  pen.globalAlpha = 1;
  for (const { link, tail, tip } of front) {
    const halo = marked({ link }) ? colours.chosen : link.alerting && colours.alarm;
    if (halo) line(pen, tail, tip, halo, 2.2 * thickness + 8, [], "round");
  }
  for (const arrow of front) paintArrow(pen, arrow, Math.max(thickness, 2.4), colours);

  const notable = new Set(front.toReversed().flatMap(({ from, to }) => (to ? [from, to] : [from])));
  for (const node of dots) {
    const halo = marked({ node }) ? colours.chosen : node.alerting && colours.alarm;
    if (halo) disc(pen, node.place, radius + 8, halo);
    pen.globalAlpha = focused && !notable.has(node) ? 0.25 : 1;
    disc(pen, node.place, radius, length > 40 ? colours.text : colours.muted);
    if (length > 40 && !node.overload) disc(pen, node.place, radius - 2, colours.card);
    pen.globalAlpha = 1;
  }

  // Labels go in order of worth, each where there is still room.
  const ends = [...notable].slice(0, 24);
  const named = focused ? ends : new Set([...ends, ...dots.slice(0, length > 55 ? 300 : 8)]);
  const label = labeller(
    pen,
    colours,
    length > 40 ? [...named].map(({ place }) => [...place, radius, radius]) : [],
  );
  for (const arrow of front.toReversed().slice(0, 16)) labelArrow(label, arrow, colours, true);
  for (const node of named) labelNode(label, node, radius);
  if (!crowded && length > 70)
    for (const arrow of back.toReversed()) labelArrow(label, arrow, colours, false);
}

function labelNode(label, { node, place: [x, y] }, radius) {
  const name = node.length > LONGEST_LABEL ? `${node.slice(0, LONGEST_LABEL - 1)}…` : node;
  const [up, across] = [radius + 10, radius + 8 + 3.6 * name.length];
  label(name, [
    [x, y + up],
    [x, y - up],
    [x + across, y],
    [x - across, y],
    [x + across, y + up],
    [x - across, y - up],
  ]);
}

/** A label would hide a short arrow, so it goes beside one that is `needed`, and otherwise not at all. */
function labelArrow(label, { link, tail, tip }, colours, needed) {
  if (!isOut(link) && link.utilization == null) return;
  const [dx, dy] = [tip[0] - tail[0], tip[1] - tail[1]];
  const length = Math.hypot(dx, dy) || 1;
  const at = (share, aside = 0) => [
    tail[0] + share * dx - (aside * dy) / length,
    tail[1] + share * dy + (aside * dx) / length,
  ];
  const places = [
    ...(length > 48 ? [at(0.56), at(0.68), at(0.44)] : []),
    ...(needed ? [at(0.6, 20), at(0.6, -20)] : []),
  ];
  if (isOut(link)) label(link.state, places, colours.muted);
  else label(percent(link.utilization), places, colours.loads[band(link.utilization)]);
}

function paintArrow(pen, { link, tail, tip, to, alone }, thickness, colours) {
  if (alone && to) line(pen, tip, to.place, colours.faint, 1);
  const thin = clamp(thickness / 2, 1, 2);
  if (link.state === "unaffected") return line(pen, tail, tip, colours.faint, thin);
  if (isOut(link)) return line(pen, tail, tip, colours.muted, thin, [6, 5]);
  if (link.utilization == null) return line(pen, tail, tip, colours.muted, thin, [1.5, 3]);
  const level = band(link.utilization);
  const half = (thickness * (to ? 1 : 0.55) * (0.7 + 0.16 * level) + (level > 2 ? 1.2 : 0)) / 2;
  const length = Math.hypot(tip[0] - tail[0], tip[1] - tail[1]) || 1;
  const [dx, dy] = [(tip[0] - tail[0]) / length, (tip[1] - tail[1]) / length];
  const [neck, barb] = [length - Math.min(4 * half, length / 2), 2.1 * half];
  pen.beginPath();
  for (const [along, aside] of [
    [0, half],
    [neck, half],
    [neck, barb],
    [length, 0],
    [neck, -barb],
    [neck, -half],
    [0, -half],
  ]) {
    pen.lineTo(tail[0] + along * dx - aside * dy, tail[1] + along * dy + aside * dx);
  }
  pen.fillStyle = colours.loads[level];
  pen.fill();
}

function line(pen, from, to, strokeStyle, lineWidth, dashes = [], lineCap = "butt") {
  Object.assign(pen, { strokeStyle, lineWidth, lineCap });
  pen.setLineDash(dashes);
  pen.beginPath();
  pen.moveTo(...from);
  pen.lineTo(...to);
  pen.stroke();
  pen.setLineDash([]);
}

function disc(pen, place, radius, fillStyle) {
  pen.fillStyle = fillStyle;
  pen.beginPath();
  pen.arc(...place, Math.max(radius, 0), 0, 2 * Math.PI);
  pen.fill();
}

/** A function that writes text at the first of some places that is free, boxed if given a `border`. */
function labeller(pen, colours, taken) {
  Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
  return (text, places, border) => {
    pen.font = `${border ? "500 11px" : "600 12.5px"} ${colours.font}`;
    const [across, down] = [pen.measureText(text).width / 2 + 4, 8];
    const free = ([x, y]) =>
      taken.every(([u, v, w, h]) => Math.abs(x - u) > across + w || Math.abs(y - v) > down + h);
    const [x, y] = places.find(free) ?? [];
    if (x === undefined) return;
    taken.push([x, y, across, down]);
    Object.assign(pen, {
      fillStyle: colours.card,
      strokeStyle: border ?? colours.card,
      lineWidth: border ? 1.2 : 4,
    });
    if (border) {
      pen.beginPath();
      pen.roundRect(x - across, y - down, 2 * across, 2 * down, 4);
      pen.fill();
      pen.stroke();
    } else pen.strokeText(text, x, y + 0.5);
    pen.fillStyle = colours.text;
    pen.fillText(text, x, y + 0.5);
  };
}
