// Charts over time. plotly reads tags in text, so no name from telemetry is ever handed to it.

import { colour, failure, fill, h } from "./dom.js";
import { iso, seconds, unitOf } from "./format.js";

let loading;

/** It is large, so it is fetched when the first chart needs it. */
export function plotly() {
  loading ??= new Promise((resolve, reject) => {
    if (globalThis.Plotly) return resolve();
    const onerror = () => {
      loading = null;
      reject(new Error("The chart library did not load. Reload the page."));
    };
    document.head.append(h("script", { src: "static/plotly.js", onload: resolve, onerror }));
  });
  return loading;
}

export const timesOf = ({ start, step_s }, values) =>
  values.map((_, bin) => seconds(start) + bin * step_s);

/**
 * Each line is `{name, x, y, colour, dash?, low?}`; with `low` it is a band from there to `y`.
 * `levels` and `marks` are labelled rules across and down. Values are bit/s, or else `shares`.
 */
export function chart(lines, { shares = false, levels = [], marks = [], short = false } = {}) {
  const element = h(short ? ".chart.short" : ".chart", {
    role: "img",
    "aria-label": `Chart of ${lines.map((l) => l.name).join(", ")}`,
  });
  const highest = lines.flatMap((line) => line.y).reduce((a, b) => Math.max(a, b), 0);
  // A limit far above the traffic would flatten it.
  const near = levels.filter(({ value }) => value != null && value < 3 * highest);
  const top = 1.08 * Math.max(highest, ...near.map(({ value }) => value), shares ? 0.01 : 1);
  const [unit, size] = shares ? ["%", 0.01] : unitOf(top);
  const suffix = shares ? unit : ` ${unit}`;
  const scaled = (values) => values.map((value) => (value == null ? null : value / size));
  const [muted, grid] = [colour("muted"), colour("line", 0.7)];

  const traces = lines.flatMap(({ name, x, y, low, dash, colour: tone }) => {
    const shared = {
      x: x.map(iso),
      mode: x.length > 1 ? "lines" : "markers",
      name,
      legendgroup: name,
    };
    const hovertemplate = `%{y:.3~r}${suffix}`;
    if (!low)
      return {
        ...shared,
        y: scaled(y),
        hovertemplate,
        line: { color: colour(tone), width: 1.7, dash },
      };
    const edge = { ...shared, line: { width: 0 } };
    const band = { fill: "tonexty", fillcolor: colour(tone, 0.2), customdata: scaled(low) };
    return [
      { ...edge, y: scaled(low), showlegend: false, hoverinfo: "skip" },
      { ...edge, ...band, y: scaled(y), hovertemplate: `%{customdata:.3~r} to ${hovertemplate}` },
    ];
  });
  const rule = (label, place) => ({
    type: "line",
    line: { color: muted, width: 1, dash: "dot" },
    ...place,
    label: { text: label, font: { size: 11, color: muted }, textangle: 0, ...place.label },
  });
  const across = near.map(({ label, value, below }) => {
    const place = { textposition: "start", xanchor: "left", yanchor: below ? "top" : "bottom" };
    return rule(label, {
      xref: "paper",
      x0: 0,
      x1: 1,
      y0: value / size,
      y1: value / size,
      label: place,
    });
  });
  const down = marks.map(({ label, time }) => {
    const place = { textposition: "end", xanchor: "left", yanchor: "top" };
    return rule(label, { yref: "paper", y0: 0, y1: 1, x0: iso(time), x1: iso(time), label: place });
  });
  const axis = { gridcolor: grid, zerolinecolor: grid, automargin: true };
  const layout = {
    margin: { l: 70, r: 16, t: 6, b: 10 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { color: muted, size: 12, family: getComputedStyle(document.body).fontFamily },
    hovermode: "x unified",
    hoverlabel: {
      bgcolor: colour("card"),
      bordercolor: grid,
      font: { color: colour("text") },
      namelength: -1,
    },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    xaxis: { ...axis, type: "date", ticklabelstandoff: 6, hoverformat: "%Y-%m-%d %H:%M UTC" },
    yaxis: {
      ...axis,
      ticksuffix: suffix,
      range: [0, top / size],
      fixedrange: true,
      ticklabelstandoff: 6,
    },
    shapes: [...across, ...down],
  };
  // It is drawn once it has a place on the page, and again whenever that changes size.
  const observer = new ResizeObserver(async () => {
    if (!element.clientWidth) return element.data && Plotly.purge(element);
    try {
      await plotly();
      await Plotly.react(
        element,
        traces,
        { ...layout, width: element.clientWidth },
        { displayModeBar: false, showTips: false },
      );
    } catch (error) {
      fill(element, failure(error));
    }
  });
  observer.observe(element);
  return element;
}
