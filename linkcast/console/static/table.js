// Tables that sort and turn pages.

import { button, empty, fill, h, hint } from "./dom.js";
import { NONE, count } from "./format.js";

/** `key` is a field or a function of the row, and gives the value to sort by and to `show`. */
export const text = (title, key, show) => ({ title, key, show, number: false });
export const number = (title, key, show = count) => ({ title, key, show, number: true });

const valueOf = ({ key }, row) => (typeof key === "function" ? key(row) : row[key]);
const collator = new Intl.Collator("en", { numeric: true });

/** `size` items at a time, each lot drawn by `draw`. */
export function paged(items, size, draw) {
  const element = h("div");
  const show = (first) => {
    const end = Math.min(items.length, first + size);
    const turn = (label, to, disabled) =>
      Object.assign(
        button(label, () => show(to)),
        { disabled },
      );
    const place = hint(`${count(first + 1)} to ${count(end)} of ${count(items.length)}`);
    const turners = [
      turn("Previous", first - size, !first),
      turn("Next", end, end === items.length),
    ];
    return fill(
      element,
      draw(items.slice(first, end)),
      items.length > size && h(".row.pager", place, turners),
    );
  };
  return show(0);
}

export function table(columns, rows, size = 50) {
  const element = h("div");
  const cell = (column, row) => {
    const value = valueOf(column, row);
    return h(
      column.number ? "td.number" : "td",
      (column.show ? column.show(value, row) : value) ?? NONE,
    );
  };
  const show = (sorted, by, direction) => {
    const head = (column) => {
      const next = column === by ? -direction : column.number ? -1 : 1;
      const order = column === by && (direction > 0 ? "ascending" : "descending");
      const sort = () => show(rows.toSorted(comparing(column, next)), column, next);
      return h(
        column.number ? "th.number" : "th",
        { "aria-sort": order },
        column.title && button(column.title, sort),
      );
    };
    const line = (row) =>
      h(
        "tr",
        columns.map((column) => cell(column, row)),
      );
    const draw = (some) =>
      h(".scroll", h("table", h("thead", h("tr", columns.map(head))), h("tbody", some.map(line))));
    return fill(element, paged(sorted, size, draw));
  };
  return show(rows);
}

/** Unknown values come last, whichever the direction. */
function comparing(column, direction) {
  return (first, second) => {
    const [a, b] = [valueOf(column, first), valueOf(column, second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "string" ? collator.compare(a, b) : a - b);
  };
}

/** A search box, and what `draw` makes of the rows whose `describe` holds every word in it. */
export function searchable(rows, describe, draw, value = "") {
  const results = h("div");
  const show = () => {
    const wanted = box.value.toLowerCase().split(/\s+/);
    const found = rows.filter((row) =>
      wanted.every((word) => describe(row).toLowerCase().includes(word)),
    );
    fill(
      results,
      found.length ? draw(found) : empty("Nothing matches", "Try fewer or shorter words."),
    );
  };
  const box = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
    value,
    oninput: show,
  });
  show();
  return [box, results];
}
