// The frame: navigation, signing in, and the clock that keeps pages current.

import { get, report, setToken } from "./api.js";
import { badge, button, card, empty, fill, h, hint, href, load } from "./dom.js";
import { clock } from "./format.js";

// A page's module exports `async (query, status, onrefresh) => content`. Unless that gives
// `onrefresh` a way to keep it current, the page is built again when there is news.
const PAGES = new Map([
  ["map", ["Weathermap", () => import("./page-map.js")]],
  ["links", ["Links", () => import("./page-links.js")]],
  ["link", [null, () => import("./page-link.js")]],
  ["drains", ["Drain planner", () => import("./page-drains.js")]],
  ["alerts", ["Alerts", () => import("./page-alerts.js")]],
  ["capacity", ["Capacity", () => import("./page-capacity.js")]],
  ["models", ["Model health", () => import("./page-models.js")]],
  ["data", ["Data health", () => import("./page-data.js")]],
]);
if (report) PAGES.delete("drains");
const [QUICKEST, SLOWEST] = [2, 15]; // seconds between refreshes, which follow the step

const [nav, health, main] = [h("nav"), h(".row"), h("main")];
let current = { name: "", refreshers: [] };

function frame(status) {
  const tab = ([name, [title]]) => {
    const firing = name === "alerts" && status?.firing > 0 && [" ", badge(status.firing, "bad")];
    const here = name === (current.name === "link" ? "links" : current.name);
    return title && h("a", { href: href(name), "aria-current": here && "page" }, title, firing);
  };
  fill(nav, [...PAGES].map(tab));
  if (!status) return;
  const time = hint(`${report ? "Report of " : ""}${clock(status.now)} UTC`);
  fill(
    health,
    status.simulated && badge("Simulated data", "info"),
    status.lagging && badge("Ingest is behind", "bad"),
    time,
  );
}

function signIn() {
  const token = h("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: "[ -~]+",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(token.value.trim());
    signIn.tried = true;
    route();
  };
  const refused = signIn.tried && h(".notice.bad", { role: "alert" }, "That is not the token.");
  const form = h(
    "form.stack.padded",
    { onsubmit },
    refused,
    h("label", "The value of api.token in linkcast's settings", token),
    h("button.primary", "Sign in"),
  );
  return h(".sign-in", card("This console needs its token", form));
}

function route(doing = undefined) {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/s);
  const [title, page] = PAGES.get(name || "map") ?? [];
  const parameters = new URLSearchParams(query);
  const own = (current = { name: name || "map", refreshers: [] });
  document.title = `${title ?? parameters.get("name") ?? "Not found"} · linkcast`;
  frame();
  load(
    main,
    async () => {
      if (!page) return empty("There is no such page", "Choose one from the bar above.");
      try {
        const [status, module] = await Promise.all([get("status"), page()]);
        frame((own.status = status));
        return await module.default(parameters, status, (refresher) =>
          own.refreshers.push(refresher),
        );
      } catch (error) {
        if (error.status === 401) return signIn();
        throw error;
      }
    },
    doing,
  );
}

async function refresh() {
  if (document.hidden || main.querySelector(".loading")) return;
  try {
    const status = await get("status");
    frame(status);
    await Promise.all(current.refreshers.map((refresher) => refresher(status)));
    const news = ["latest", "firing", "links"].some(
      (field) => status[field] !== current.status?.[field],
    );
    if (!news || current.refreshers.length) return;
    // Building it again would undo a reader's sorting, or close what they had opened.
    if (current.touched) health.prepend(button("Show newer data", () => route()));
    else route(null);
  } catch (error) {
    if (error.status !== 401)
      fill(
        health,
        h("span", { title: error.message }, badge("Not updating: no answer from linkcast", "bad")),
      );
  }
}

function keepCurrent() {
  const wait = Math.max(QUICKEST, Math.min(SLOWEST, current.status?.step_s ?? QUICKEST));
  setTimeout(() => refresh().then(keepCurrent), 1000 * wait);
}

/** The system's scheme holds until the other is chosen. Canvases and charts are painted anew. */
function switchTheme() {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : darkness.matches;
  style.colorScheme = localStorage.linkcastTheme = dark ? "light" : "dark";
  route();
}

const darkness = matchMedia("(prefers-color-scheme: dark)");
document.documentElement.style.colorScheme = localStorage.linkcastTheme ?? "";
const theme = Object.assign(button("◐", switchTheme), {
  ariaLabel: "Switch between light and dark",
});
const brand = h("a.brand", { href: href("map") }, "link", h("span", "cast"));
document.body.append(h("header.top", brand, nav, health, theme), main);
for (const use of ["pointerdown", "keydown"])
  main.addEventListener(use, () => (current.touched = true));
addEventListener("hashchange", () => route());
darkness.addEventListener("change", () => route());
if (!report) {
  keepCurrent();
  document.addEventListener("visibilitychange", refresh);
}
route();
