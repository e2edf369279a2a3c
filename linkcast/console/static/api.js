// The JSON API, or in a saved report the answers that it gave.

import { queryOf } from "./dom.js";
import { seconds } from "./format.js";

export const report = globalThis.linkcastReport;
const PAGE = 10_000;

const failed = (status, message, field) => Object.assign(new Error(message), { status, field });

export function setToken(token) {
  sessionStorage.setItem("linkcast-token", token);
}

export async function request(method, path, parameters = {}, body = undefined) {
  const headers = body ? { "content-type": "application/json" } : {};
  const token = sessionStorage.getItem("linkcast-token");
  if (token) headers.authorization = `Bearer ${token}`;
  const options = { method, headers, body: JSON.stringify(body) };
  const response = await fetch(`v1/${path}?${queryOf(parameters)}`, options).catch(() => {
    throw failed(503, "linkcast is not answering. Check that it runs with the api role.");
  });
  if (response.ok) return response;
  const { errors } = await response.json().catch(() => ({}));
  const each = errors?.map(({ field, message }) => (field ? `${field}: ${message}` : message));
  throw failed(response.status, each?.join("; ") ?? `HTTP ${response.status}`, errors?.[0]?.field);
}

export async function get(path, parameters = {}) {
  return report ? saved(path, parameters) : (await request("GET", path, parameters)).json();
}

export const post = async (path, body, parameters) =>
  (await request("POST", path, parameters, body)).json();

/** A list with all its pages. */
export async function all(path, parameters = {}) {
  const whole = await get(path, { ...parameters, limit: PAGE });
  for (let page = whole; page.next_offset != null && !report;) {
    page = await get(path, { ...parameters, limit: PAGE, offset: page.next_offset });
    whole.items = whole.items.concat(page.items);
  }
  return whole;
}

function saved(path, { link = "", at }) {
  let key = link;
  if (path === "map" && at) {
    const distance = (time) => Math.abs(seconds(time) - seconds(at));
    key = Object.keys(report.map)
      .filter(Boolean)
      .toSorted((a, b) => distance(a) - distance(b))[0];
  }
  const answer = report[path]?.[key];
  if (!answer) throw failed(404, "A report holds only the fullest links and those with alerts.");
  if (answer.errors) throw failed(404, answer.errors[0].message);
  return answer;
}
