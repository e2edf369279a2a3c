// Building pages. Strings only ever become text nodes, so names from telemetry stay text.

import { NONE, band, clock, percent } from "./format.js";

/** `h("a.button", {href}, "text", child)`. Children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value != null && value !== false) element.setAttribute(name, value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(9).filter((child) => child != null && child !== false));
  return element;
}

/** The address of a page of the console. */
export function href(page, parameters = {}) {
  const query = queryOf(parameters);
  return `#/${page}${query && "?"}${query}`;
}

export function queryOf(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value].flat().map((one) => [name, one]),
  );
  return String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
}

/** Keep the address in step with the page, so that it can be shared. */
export const remember = (page, parameters) =>
  history.replaceState(null, "", href(page, parameters));

export const linkTo = (name) => h("a", { href: href("link", { name }) }, name);
export const button = (label, onclick, kind = "") =>
  h(`button${kind}`, { type: "button", onclick }, label);
export const badge = (text, tone) => h(`span.badge${tone ? `.${tone}` : ""}`, text);
export const when = (time) => h("time", clock(time));
export const heading = (title, ...more) => h("header.heading", h("h1", title), more);
export const hint = (text) => h("span.muted", text);
export const card = (title, ...content) => {
  const [name, ...more] = [title].flat();
  return h("section.card", h("header", h("h2", name), more), content);
};

/** Each is `[label, value, note]`. */
export function stats(...each) {
  const one = ([label, value, note]) =>
    h(".card.stat", h("span", label), h("b", value), note && h("span", note));
  return h(".stats", each.filter(Boolean).map(one));
}

export function meter(utilization) {
  if (utilization == null) return NONE;
  const style = `width: ${Math.min(100, 100 * utilization)}%; background: var(--load-${band(utilization)})`;
  return h("span.meter", h("span", h("i", { style })), percent(utilization));
}

/** Buttons of which one is pressed. `options` maps each value to its label. */
export function choice(label, options, chosen, onchange) {
  const group = h("span.choice", { role: "group", "aria-label": label });
  for (const [value, text] of Object.entries(options)) {
    const onclick = ({ target }) => {
      for (const other of group.children) other.ariaPressed = other === target;
      onchange(value);
    };
    group.append(
      h("button", { type: "button", "aria-pressed": `${value === chosen}`, onclick }, text),
    );
  }
  return group;
}

/** What stands between backticks is shown as code. */
export const coded = (text) =>
  text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
export const empty = (title, advice = "") => h(".state", h("h3", title), h("p", coded(advice)));

export function failure(error, retry) {
  if (!error.status) console.error(error);
  const again = retry && !(error.status < 500) && button("Try again", retry);
  return h(
    ".state.bad",
    { role: "alert" },
    h("h3", "That did not work"),
    h("p", error.message),
    again,
  );
}

/**
 * Show that `build` is at work, then its result or its failure. The latest call wins.
 * If `doing` is null, what is there stays meanwhile.
 */
export async function load(element, build, doing = "Loading…") {
  const turn = (element.turn = {});
  if (doing) fill(element, h(".state.loading", { role: "status" }, doing));
  const content = await build().catch((error) => failure(error, () => load(element, build, doing)));
  if (element.turn === turn) fill(element, content);
}

export function later(build, doing) {
  const element = h("div");
  load(element, build, doing);
  return element;
}

/** A CSS variable as `rgb(…)`, for a canvas or a chart. */
export function colour(name, alpha = 1) {
  const probe = document.body.appendChild(h("i", { style: `color: var(--${name})` }));
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgba(${red}, ${green}, ${blue}, ${alpha})`;
}
