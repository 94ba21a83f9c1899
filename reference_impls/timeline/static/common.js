// What every part of the page uses.

export const byId = (id) => document.getElementById(id);

/** The only way that the page makes elements. A string child is always text, never markup. */
export function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const span = (className, ...children) => el("span", { className }, ...children);
export const note = (text) => el("p", { className: "note" }, text);
export const words = (name) => String(name).replaceAll("_", " ");
export const badge = (status) => span(`badge ${status}`, words(status));
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function authorOf(run, event) {
  const id = event.payload.eventScope?.invocationId;
  return typeof id === "string" ? id : run.root_id;
}

/** The journal's only word for a call that did not succeed is "failed", which may be untrue. */
export function labelOf({ type, level, payload }) {
  const unknown = type === "tool_call_failed" && payload.status === "unknown";
  return unknown ? { label: "tool outcome unknown", level: "warn" } : { label: words(type.replace(/^agent_(?=invocation_)/, "")), level };
}

/** An invocation's name, in the colour that it has all over the page. */
export function nameTag(run, id) {
  const place = Object.keys(run.invocations).indexOf(id);
  return span(`name hue-${place % 6}`, run.invocations[id]?.name ?? id);
}

export async function api(view, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  const response = await fetch(`api/${view}?${new URLSearchParams(given)}`).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const text = await response.text();
  const isJson = response.headers.get("Content-Type") === "application/json";
  const body = isJson ? JSON.parse(text, keepLongIntegers) : { error: text };
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

/** A number would round them. Kept raw, they come out of JSON.stringify as they went in. */
function keepLongIntegers(key, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded ? JSON.rawJSON(context.source) : value;
}

/** Replace what is in `box`. The focus moves to the new element with the same `name`. */
export function keepingFocus(box, children) {
  const name = box.contains(document.activeElement) ? document.activeElement.name : null;
  box.replaceChildren(...children);
  [...box.querySelectorAll("[name]")].find((each) => each.name === name)?.focus({ preventScroll: true });
}

/** Run `work`, and show why if it fails. Gives its result, or undefined. */
export async function reporting(work) {
  try {
    const result = await work();
    byId("problem").hidden = true;
    return result;
  } catch (error) {
    Object.assign(byId("problem"), { hidden: false, textContent: error.message });
  }
}

/** Call `work` for ever, while the tab is in view. It returns the milliseconds to wait. */
export async function poll(work) {
  for (;;) {
    const pause = document.hidden ? 500 : ((await reporting(work)) ?? 2000);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/** Wrap `draw` so that it skips a repeat, which would lose the focus and the selection. */
export function onChange(draw) {
  let drawn;
  return (...data) => {
    const key = JSON.stringify(data);
    if (key !== drawn) draw(...data);
    drawn = key;
  };
}
