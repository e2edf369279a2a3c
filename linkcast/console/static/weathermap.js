// A map that can be dragged, zoomed, searched and clicked.

import { button, fill, h } from "./dom.js";
import { BANDS, percent, rate, words } from "./format.js";
import { arrange, fit, hit, project } from "./map-geometry.js";
import { nodeRadius, paint, palette } from "./map-paint.js";

const KEYS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

export class Weathermap {
  /**
   * `onpick` and `marked` take `{link}` or `{node}`. `onmove` hears of each move by the user.
   * Unless it `ownsWheel`, the wheel scrolls the page and zooms only with Ctrl.
   */
  constructor({ onpick, marked = () => false, onmove, ownsWheel = false }) {
    Object.assign(this, { onpick, marked, onmove, ownsWheel, colours: palette(), camera: null });
    this.canvas = h("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": "Weathermap. The Links page lists the same figures.",
    });
    this.tooltip = h(".tooltip", { hidden: true });
    const zoom = h(
      ".map-zoom",
      button("+", () => this.zoom(1.5)),
      button("−", () => this.zoom(1 / 1.5)),
      button("Fit", () => this.reset()),
    );
    this.element = h(".map", this.canvas, zoom, this.tooltip);
    new ResizeObserver(() => this.draw()).observe(this.element);
    this.listen();
  }

  show(map) {
    this.scene = arrange(map);
    this.draw();
  }

  /** With no camera, the whole network fits. */
  get view() {
    return this.camera ?? fit(this.scene.nodes, this.canvas.clientWidth, this.canvas.clientHeight);
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!this.scene || !width) return;
    Object.assign(this.canvas, {
      width: width * devicePixelRatio,
      height: height * devicePixelRatio,
    });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    this.length = project(this.scene, this.view, width, height);
    const marked = (thing) =>
      this.marked(thing) || (thing.link?.link ?? thing.node.node) === this.found;
    paint(pen, this.scene, this.length, this.colours, marked, this.hovered ?? this.focus);
    this.canvas.dataset.links = this.scene.arrows.length;
  }

  move(camera) {
    this.camera = camera;
    this.tooltip.hidden = true;
    this.onmove?.(camera);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  reset() {
    this.find();
    this.move(null);
  }

  pan(dx, dy) {
    const { scale, x, y } = this.view;
    this.move({ scale, x: x - dx / scale, y: y - dy / scale });
  }

  /** About a point that is given in pixels from the centre. */
  zoom(factor, dx = 0, dy = 0) {
    const { scale, x, y } = this.view;
    const next = Math.max(100, Math.min(1e5, scale * factor));
    this.move({ scale: next, x: x + dx / scale - dx / next, y: y + dy / scale - dy / next });
  }

  /** Centre on the node or link of this name, or with no name let go of the last one. */
  find(name) {
    const arrow = this.scene.arrows.find(({ link }) => link.link === name);
    const from = arrow?.from ?? this.scene.nodes.find(({ node }) => node === name);
    this.found = from && name;
    this.focus = from?.node;
    if (!from) return this.draw();
    const { x, y } = arrow?.to ?? from;
    const scale = Math.max(this.view.scale, 120 / this.scene.room);
    this.move({ scale, x: 0.75 * from.x + 0.25 * x, y: 0.75 * from.y + 0.25 * y });
  }

  listen() {
    const on = (name, listener) =>
      this.canvas.addEventListener(name, (event) => this.length && listener(event), {
        passive: false,
      });
    const under = ({ offsetX, offsetY }) =>
      hit(this.scene, offsetX, offsetY, nodeRadius(this.length));
    let drag;
    on("pointerdown", ({ pointerId, x, y }) => {
      this.canvas.setPointerCapture(pointerId);
      drag = { x, y, distance: 0 };
    });
    on("pointermove", (event) => {
      if (!drag) return this.hover(under(event), event);
      const [dx, dy] = [event.x - drag.x, event.y - drag.y];
      drag = { x: event.x, y: event.y, distance: drag.distance + Math.hypot(dx, dy) };
      if (drag.distance > 4) this.pan(dx, dy);
    });
    on("pointerup", (event) => {
      const picked = drag?.distance <= 4 && under(event);
      drag = null;
      if (picked) this.onpick(picked);
    });
    on("pointercancel", () => (drag = null));
    on("pointerleave", () => this.hover());
    on("wheel", (event) => {
      if (!this.ownsWheel && !event.ctrlKey) return;
      event.preventDefault();
      const { clientWidth: width, clientHeight: height } = this.canvas;
      this.zoom(
        Math.exp(-event.deltaY / 400),
        event.offsetX - width / 2,
        event.offsetY - height / 2,
      );
    });
    on("keydown", (event) => {
      if (event.key in KEYS) this.pan(...KEYS[event.key]);
      else if ("+=-".includes(event.key) && !event.ctrlKey && !event.metaKey)
        this.zoom(event.key === "-" ? 1 / 1.5 : 1.5);
      else return;
      event.preventDefault();
    });
  }

  hover(thing, event) {
    this.tooltip.hidden = !thing;
    this.canvas.style.cursor = thing ? "pointer" : "";
    // Only a pointer that rests on a node brings it into focus, or a crowded map would flicker.
    const dwell = () => Object.assign(this, { hovered: thing?.node?.node }).draw();
    clearTimeout(this.dwelling);
    if (this.hovered !== thing?.node?.node) this.dwelling = setTimeout(dwell, 250);
    if (!thing) return;
    const [name, ...facts] = thing.link ? aboutLink(thing.link) : aboutNode(thing.node);
    fill(
      this.tooltip,
      h("b", name),
      facts.filter(Boolean).map((fact) => h("div", fact)),
    );
    const left = Math.min(
      event.offsetX + 14,
      this.canvas.clientWidth - this.tooltip.offsetWidth - 4,
    );
    const below = event.offsetY + 14 + this.tooltip.offsetHeight < this.canvas.clientHeight;
    const top = event.offsetY + (below ? 14 : -14 - this.tooltip.offsetHeight);
    Object.assign(this.tooltip.style, { left: `${left}px`, top: `${top}px` });
  }
}

export function ends({ src, dst, interface: port, role, inbound }) {
  const near = [src, port].filter(Boolean).join(" ");
  if (!src) return "not in the topology";
  return inbound ? `${dst ?? role} → ${near}` : `${near} → ${dst ?? role}`;
}

function aboutLink(link) {
  const capacity = link.capacity_bps
    ? ` of ${rate(link.capacity_bps)} (${percent(link.utilization)})`
    : ", capacity unknown";
  const load = link.bps == null ? "no data" : rate(link.bps) + capacity;
  return [
    link.link,
    ends(link),
    link.state === "up" ? load : words(link.state),
    link.alerting && "has an alert",
  ];
}

const aboutNode = ({ node, site, overload, alerting }) => [
  node,
  site && `site ${site}`,
  overload && "overload bit set",
  alerting && "has an alert",
];

export function legend(alerts = true) {
  const range = (low, index) =>
    BANDS[index + 1] ? `${100 * low}–${100 * BANDS[index + 1]}%` : `≥ ${100 * low}%`;
  const loads = BANDS.map((low, index) =>
    h("span", h("i", { style: `color: var(--load-${index})` }), range(low, index)),
  );
  const key = (kind, text) => h("span", h(`i.${kind}`), text);
  return h(
    ".row.legend",
    loads,
    key("down", "out of service"),
    key("unknown", "no data or capacity"),
    alerts && key("alerting", "alert"),
  );
}

/** A box that suggests names as they are typed. */
export function nameBox(label, names, onchoose) {
  const list = h("datalist", { id: "names" });
  const choose = () => {
    const typed = box.value.trim().toLowerCase();
    const name =
      names().find((one) => one === box.value) ??
      names().find((one) => one.toLowerCase() === typed);
    box.setCustomValidity(name || !typed ? "" : "Nothing has that name. Choose one from the list.");
    if (name) onchoose(name, box);
    else box.reportValidity();
  };
  const oninput = ({ inputType }) => {
    box.setCustomValidity("");
    if (!inputType || inputType === "insertReplacementText") return choose();
    const typed = box.value.toLowerCase();
    fill(
      list,
      names()
        .filter((name) => name.toLowerCase().includes(typed))
        .slice(0, 30)
        .map((value) => h("option", { value })),
    );
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    choose();
  };
  const box = h("input", {
    list: "names",
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    oninput,
    onkeydown,
  });
  return [box, list];
}
