// Model health: rolling errors beside the baseline's, drift, and each training.

import { all, get } from "./api.js";
import { chart } from "./chart.js";
import { badge, card, empty, h, heading, hint, stats, when } from "./dom.js";
import { count, duration, percent, seconds, words } from "./format.js";
import { number, table, text } from "./table.js";

const TONES = { promoted: "good", failed: "bad", training: "info" };
const isForecaster = (model) => model.startsWith("rgcn-");
const share = (value) => percent(value, 1);

export default async function () {
  const [{ latest, history }, { items }] = await Promise.all([get("scores"), all("models")]);
  const unscored = empty(
    "No scores yet",
    "A forecast is scored once the loads that it foretold have arrived. That takes the `scheduler` role and about an hour of telemetry.",
  );
  const untrained = empty(
    "No training yet",
    "The first begins with a day of history, and a baseline answers until then. `linkcast import` loads history that you already have.",
  );
  const drift = latest && (latest.drift ? badge("Drifting", "bad") : badge("No drift", "good"));
  return [
    heading(
      "Model health",
      drift,
      latest &&
        hint(
          `${count(latest.points)} forecast points of the last ${duration(latest.window_s)}. APE is the error as a share of the actual load.`,
        ),
    ),
    latest ? accuracy(latest, history, items) : h(".card", unscored),
    card("Trainings", items.length ? trainings(items) : untrained),
  ];
}

function accuracy(latest, history, models) {
  const x = history.map(({ time }) => time);
  const line = (name, field, colour, dash) => ({
    name,
    x,
    y: history.map((past) => past[field]),
    colour,
    dash,
  });
  const marks = models
    .filter(
      ({ model, status, began_at }) =>
        isForecaster(model) && status === "promoted" && seconds(began_at) >= seconds(x[0]),
    )
    .map(({ model, began_at }) => ({ label: model, time: began_at }));
  const errors = [
    line("p90 APE", "p90_ape", "accent"),
    line("Baseline", "baseline_p90_ape", "muted", "dot"),
  ];
  if (history.some(({ drift }) => drift))
    errors.push({
      ...line("While drifting", "p90_ape", "bad"),
      y: history.map((past) => (past.drift ? past.p90_ape : null)),
    });
  const sides = [
    line("Too low", "p90_under", "second"),
    line("Too high", "p90_over", "accent", "dash"),
  ];
  const leads = [
    text("Up to", "lead_s", (lead) => `${duration(lead)} ahead`),
    number("p90 APE", "p90_ape", share),
    number("Baseline", (row) => row.baseline.p90_ape, share),
    number("Too low", "p90_under", share),
    number("Too high", "p90_over", share),
    number("Coverage", "coverage", share),
    number("Points", "points"),
  ];
  return [
    stats(
      [
        "Forecasting with",
        models.find(({ model, serving }) => serving && isForecaster(model))?.model ?? "baseline",
      ],
      ["p90 APE", share(latest.p90_ape), `baseline ${share(latest.baseline.p90_ape)}`],
      [
        "p90 when too low",
        share(latest.p90_under),
        `${percent(latest.under_share)} of points were too low`,
      ],
      ["p90 when too high", share(latest.p90_over), `baseline ${share(latest.baseline.p90_over)}`],
      ["Under the 0.9 quantile", share(latest.coverage), "90% is ideal"],
    ),
    h(
      ".halves",
      card("Rolling p90 APE", chart(errors, { shares: true, marks })),
      card("Rolling p90, under and over", chart(sides, { shares: true })),
    ),
    card("By lead time", table(leads, latest.by_lead)),
  ];
}

function trainings(models) {
  const error = (value) => value?.toPrecision(3);
  const outcome = (status, { serving, pinned }) =>
    h(
      "span.row",
      badge(words(status), TONES[status]),
      serving && badge(pinned ? "Pinned" : "Serving", "info"),
    );
  const columns = [
    text("Model", "model"),
    text("Began (UTC)", "began_at", when),
    text("Why", "reason", (reason, { report }) =>
      report.error ? `${reason}: ${report.error}` : reason,
    ),
    text("Outcome", "status", outcome),
    number("History", "history_s", duration),
    number("Held-out error", ({ report }) => report.validation?.error, error),
    number(
      "Its rival's",
      ({ report }) => report.rival_validation?.error,
      (value, { report }) => (value == null ? null : `${error(value)} (${report.rival})`),
    ),
  ];
  return table(columns, models, 15);
}
