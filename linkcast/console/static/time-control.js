// The slider under the map, from the past into the forecast, over a trace of the fullest link.

import { get } from "./api.js";
import { badge, button, choice, fill, h } from "./dom.js";
import { clock, duration, seconds } from "./format.js";

const SPANS = { "6h": 6 * 3600, "1d": 86400, "7d": 7 * 86400, all: Infinity };
const FRAME_MS = 120;
const PLAYED_FRAMES = 150;

export class TimeControl {
  /** `show(time)` is given null for the present, and resolves to the time that it showed. */
  constructor(status, time, show) {
    Object.assign(this, { time, show });
    const back = seconds(status.latest) - (time ?? Infinity);
    this.span = ["1d", "7d", "all"].find((name) => SPANS[name] > back);
    this.slider = h("input", {
      type: "range",
      "aria-label": "Time",
      oninput: () => this.choose(this.slider.valueAsNumber),
    });
    this.readout = h("span.row");
    this.scale = h(".scale");
    this.trace = svg("svg", { preserveAspectRatio: "none" });
    this.track = h(".track", this.trace, this.slider);
    this.player = button("Play", () => (this.playing ? this.pause() : this.play()));
    const spans = choice(
      "How far back",
      { "6h": "6h", "1d": "1d", "7d": "7d", all: "All" },
      this.span,
      (span) => {
        this.span = span;
        this.update(this.status);
      },
    );
    const buttons = h(
      ".row.end",
      spans,
      this.player,
      button("Now", () => this.choose(null)),
    );
    this.element = h(".time", h(".row", this.readout, buttons), this.track, this.scale);
    this.update(status);
  }

  /** Follow the clock. The map is drawn again, since its data may have changed too. */
  update(status) {
    const [step, latest] = [status.step_s, seconds(status.latest)];
    const first = Math.max(
      seconds(status.history_start),
      latest - Math.ceil(SPANS[this.span] / step) * step,
    );
    const last = seconds(status.forecast_end ?? latest);
    Object.assign(this, { status, latest });
    Object.assign(this.slider, { min: first, max: last, step });
    this.track.style.setProperty("--present", `${(100 * (latest - first)) / (last - first || 1)}%`);
    const ahead = status.forecast_end ? `forecast to ${clock(last)}` : "no forecast yet";
    fill(
      this.scale,
      h("span", clock(first)),
      h("span", "Line: the fullest link. Dots: 100%."),
      h("span", ahead),
    );
    this.go(this.time && Math.max(first, Math.min(last, this.time)));
    // The trace is an aid: if it fails, the map reports the cause.
    get("peaks", { span: `${latest - first + step}s` }).then(
      (peaks) => this.drawTrace(peaks),
      () => {},
    );
  }

  drawTrace({ start, step_s: step, utilization }) {
    const [first, last] = [Number(this.slider.min), Number(this.slider.max)];
    const top =
      1.1 *
      Math.min(
        2,
        utilization.reduce((a, b) => Math.max(a, b), 1),
      );
    const point = (value, bin) =>
      `${utilization[bin - 1] == null ? "M" : "L"}${(seconds(start) - first) / step + bin} ${top - value}`;
    const path = utilization.map((value, bin) => (value == null ? "" : point(value, bin))).join("");
    const bins = (last - first) / step || 1;
    this.trace.setAttribute("viewBox", `0 0 ${bins} ${top}`);
    fill(this.trace, svg("path", { d: path }), svg("path", { d: `M0 ${top - 1}H${bins}` }));
  }

  choose(time) {
    this.pause();
    this.go(time);
  }

  /** One request at a time: while the slider is dragged, the times between are skipped. */
  async go(time) {
    this.time = time === this.latest ? null : time;
    this.slider.value = this.time ?? this.latest;
    this.stale = true;
    if (this.busy) return;
    for (this.busy = true; this.stale;) {
      this.stale = false;
      this.describe(seconds((await this.show(this.time)) ?? this.time ?? this.latest));
    }
    this.busy = false;
  }

  describe(time) {
    const [ahead, text] = [time - this.latest, `${clock(time, this.status.step_s < 60)} UTC`];
    const kind =
      ahead > 0
        ? badge(`Forecast, in ${duration(ahead)}`, "info")
        : ahead
          ? badge(`${duration(ahead)} ago`)
          : badge("Latest", "good");
    this.slider.ariaValueText = text;
    fill(this.readout, h("output", text), kind);
  }

  async play() {
    const [first, last, step] = ["min", "max", "step"].map((name) => Number(this.slider[name]));
    const [stride, turn] = [
      step * Math.ceil((last - first) / step / PLAYED_FRAMES),
      (this.playing = {}),
    ];
    this.player.textContent = "Pause";
    let time = this.slider.valueAsNumber < last ? this.slider.valueAsNumber : first;
    while (this.playing === turn && this.element.isConnected) {
      time = Math.min(last, time + stride);
      await Promise.all([this.go(time), new Promise((resolve) => setTimeout(resolve, FRAME_MS))]);
      if (time >= last) this.pause();
    }
  }

  pause() {
    this.playing = null;
    this.player.textContent = "Play";
  }
}

function svg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
