// Booking maintenance, and the list of what is booked.

import { all, post, request } from "./api.js";
import { button, empty, h, load, when } from "./dom.js";
import { clock, duration, seconds } from "./format.js";
import { number, table, text } from "./table.js";
import { verdictBadge } from "./verdict.js";

export const KINDS = {
  links: "link",
  circuits: "circuit",
  nodes: "node",
  sites: "site",
  srlgs: "SRLG",
};

/** Books `change` for the window of this answer, in place of the booking being `edited` if any. */
export function bookingForm(change, { verdict, start, end }, edited, onbook) {
  const name = h("input", {
    required: true,
    maxlength: 200,
    value: edited?.id,
    readonly: Boolean(edited),
    placeholder: "Such as a ticket number",
  });
  const outcome = h("div");
  const book = async () => {
    const { id } = await post(
      "maintenance",
      { ...change, id: name.value.trim(), start, end },
      { replace: Boolean(edited) },
    );
    onbook();
    return h(
      ".notice.good",
      { role: "status" },
      `Booked ${id} for ${clock(start)} UTC. Forecasts now follow it, and it is rechecked as it approaches.`,
    );
  };
  const onsubmit = (event) => {
    event.preventDefault();
    load(outcome, book, "Booking…");
  };
  const submit = h(
    verdict === "safe" ? "button.primary" : "button",
    `${edited ? "Rebook" : "Book"}${verdict === "safe" ? "" : " anyway"}`,
  );
  return h(
    "form.stack.padded",
    { onsubmit },
    h(".row.book", h("label", "Name", name), submit),
    outcome,
  );
}

/** The content of `element`, which it fills again after a cancellation. */
export async function bookingList(element, onopen, oncancel) {
  const { items } = await all("maintenance");
  if (!items.length)
    return empty(
      "Nothing is booked",
      "Check a drain above and book it, or send windows to the `linkcast.maintenance` topic.",
    );
  const work = (booking) =>
    [
      ...Object.entries(KINDS).flatMap(([kind, word]) =>
        booking[kind].map((name) => `${word} ${name}`),
      ),
      ...Object.keys(booking.metrics).map((name) => `metric of ${name}`),
      ...Object.keys(booking.capacities).map((name) => `capacity of ${name}`),
    ].join(", ");
  const cancel = (id) => async () => {
    await request("DELETE", "maintenance", { id });
    oncancel();
    return bookingList(element, onopen, oncancel);
  };
  const actions = (id, booking) => [
    button("Open", () => onopen(booking)),
    " ",
    button("Cancel", () => confirm(`Cancel ${id}?`) && load(element, cancel(id))),
  ];
  const columns = [
    text("Name", "id"),
    text("Work", work),
    text("Start (UTC)", "start", when),
    number("Duration", ({ start, end }) => seconds(end) - seconds(start), duration),
    text("Last verdict", ({ verdict }) => verdict?.verdict, verdictBadge),
    number("", "id", actions),
  ];
  return table(columns, items, 10);
}
