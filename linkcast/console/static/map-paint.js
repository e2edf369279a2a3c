// Painting the map. Detail follows the room: a crowded map labels only what is hot.

import { colour } from "./dom.js";
import { BANDS, band, percent } from "./format.js";

const HOT = 0.75;
const LONGEST_LABEL = 24;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
export const nodeRadius = (length) => clamp(length / 16, 1.2, 8);

export function palette() {
  const named = ["card", "text", "muted", "line", "accent"].map((name) => [name, colour(name)]);
  const loads = BANDS.map((_, index) => colour(`load-${index}`));
  const font = getComputedStyle(document.body).fontFamily;
  return { ...Object.fromEntries(named), loads, font, faint: colour("muted", 0.3), alarm: colour("bad", 0.35), chosen: colour("accent", 0.45) };
}

/** `marked` says which links and nodes to highlight. */
export function paint(pen, { nodes, arrows }, length, colours, marked) {
  const { clientWidth: width, clientHeight: height } = pen.canvas;
  const outside = (a, b, axis, size) => Math.max(a[axis], b[axis]) < -20 || Math.min(a[axis], b[axis]) > size + 20;
  const visible = (a, b) => !outside(a, b, 0, width) && !outside(a, b, 1, height);
  const shown = arrows.filter(({ tail, tip }) => visible(tail, tip));
  const dots = nodes.filter(({ place }) => visible(place, place));
  const [thickness, radius] = [clamp(length / 24, 0.9, 6), nodeRadius(length)];

  for (const arrow of shown) {
    const halo = marked({ link: arrow.link }) ? colours.chosen : arrow.link.alerting && colours.alarm;
    if (halo) line(pen, arrow.tail, arrow.tip, halo, 2.2 * thickness + 8, [], "round");
    if (arrow.alone && arrow.to) line(pen, arrow.tip, arrow.to.place, colours.line, 1);
  }
  for (const arrow of shown) paintArrow(pen, arrow, thickness, colours);
  for (const node of dots) {
    const halo = marked({ node }) ? colours.chosen : node.alerting && colours.alarm;
    if (halo) disc(pen, node.place, radius + 8, halo);
    disc(pen, node.place, radius, length > 40 ? colours.text : colours.muted);
    if (length > 40 && !node.overload) disc(pen, node.place, radius - 2, colours.card);
  }

  const label = labeller(pen, colours, length > 40 ? dots.map(({ place }) => [...place, radius, radius]) : []);
  const figure = ({ link, tail, tip }) => {
    const down = link.state === "down" || link.state === "drained";
    if (!down && link.utilization == null) return;
    const middle = [0.42 * tail[0] + 0.58 * tip[0], 0.42 * tail[1] + 0.58 * tip[1]];
    // On a short arrow it would hide what it describes.
    const places = Math.hypot(tip[0] - tail[0], tip[1] - tail[1]) > 44 ? [middle] : [[tip[0], tip[1] - 18]];
    label(down ? link.state : percent(link.utilization), places, down ? colours.muted : colours.loads[band(link.utilization)]);
  };
  const fullest = shown.toReversed();
  fullest.filter(({ link }) => link.utilization >= HOT).slice(0, 12).forEach(figure);
  for (const { node, place: [x, y] } of dots.slice(0, length > 55 ? 400 : 14)) {
    const name = node.length > LONGEST_LABEL ? `${node.slice(0, LONGEST_LABEL - 1)}…` : node;
    const [up, across] = [radius + 10, radius + 8 + 3.6 * name.length];
    label(name, [[x, y + up], [x, y - up], [x + across, y], [x - across, y]]);
  }
  if (length > 70) fullest.filter(({ link, tail, tip }) => !(link.utilization >= HOT) && Math.hypot(tip[0] - tail[0], tip[1] - tail[1]) > 50).forEach(figure);
}

function paintArrow(pen, { link, tail, tip }, thickness, colours) {
  const thin = clamp(thickness / 2, 1, 2);
  if (link.state === "unaffected") return line(pen, tail, tip, colours.faint, thin);
  if (link.state !== "up") return line(pen, tail, tip, colours.muted, thin, [6, 5]);
  if (link.utilization == null) return line(pen, tail, tip, colours.muted, thin, [1.5, 3]);
  const level = band(link.utilization);
  const half = (thickness * (0.7 + 0.16 * level) + (level > 2 ? 1.2 : 0)) / 2;
  const length = Math.hypot(tip[0] - tail[0], tip[1] - tail[1]) || 1;
  const [dx, dy] = [(tip[0] - tail[0]) / length, (tip[1] - tail[1]) / length];
  const [neck, barb] = [length - Math.min(4 * half, length / 2), 2.1 * half];
  pen.beginPath();
  for (const [along, aside] of [[0, half], [neck, half], [neck, barb], [length, 0], [neck, -barb], [neck, -half], [0, -half]]) {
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
    const free = ([x, y]) => taken.every(([u, v, w, h]) => Math.abs(x - u) > across + w || Math.abs(y - v) > down + h);
    const [x, y] = places.find(free) ?? [];
    if (x === undefined) return;
    taken.push([x, y, across, down]);
    Object.assign(pen, { fillStyle: colours.card, strokeStyle: border ?? colours.card, lineWidth: border ? 1.2 : 4 });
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
