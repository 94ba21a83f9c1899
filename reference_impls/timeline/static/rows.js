// The events as rows of one height. Only those in view, and a few more, exist as elements.

import { choose } from "./address.js";
import { callsOf, markOf } from "./calls.js";
import { authorOf, el, labelOf, nameTag, span } from "./common.js";

const HEIGHT = 30; // as .row in style.css
const SPARE = 10;
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

export class Rows {
  #scroller; #box; #run; #calls;
  #events = [];
  #drawn = new Map(); // event to element
  #chosen = null;

  constructor(scroller, box) {
    this.#scroller = scroller;
    this.#box = box;
    scroller.onkeydown = (key) => this.#onKey(key);
  }

  /** Replace the list. The top row in view stays in place. */
  show(run, events, chosen) {
    const { scrollTop } = this.#scroller;
    const oldIndex = Math.min(Math.floor(scrollTop / HEIGHT), this.#events.length - 1);
    const anchor = this.#events[oldIndex];
    const newIndex = anchor ? events.findIndex((event) => event.seq >= anchor.seq) : -1;
    const shift = newIndex < 0 ? 0 : newIndex - oldIndex;
    if (run?.root_id !== this.#run?.root_id) this.#remove(() => true); // their names have changed
    this.#run = run;
    this.#calls = run && callsOf(run);
    this.#events = events;
    this.#chosen = chosen;
    this.#box.style.height = `${events.length * HEIGHT}px`;
    if (shift) this.#scroller.scrollTop = scrollTop + shift * HEIGHT;
  }

  /** Bring a row into view: just inside if it is near, or else to the middle. */
  reveal(seq) {
    const top = this.#events.findIndex((event) => event.seq === seq) * HEIGHT;
    if (top < 0) return;
    const { scrollTop, clientHeight } = this.#scroller;
    const nearest = Math.min(Math.max(scrollTop, top + HEIGHT - clientHeight), top);
    const isNear = Math.abs(nearest - scrollTop) <= HEIGHT;
    this.#scroller.scrollTop = isNear ? nearest : top - clientHeight / 2;
  }

  draw() {
    const { scrollTop, clientHeight } = this.#scroller;
    const first = Math.max(Math.floor(scrollTop / HEIGHT) - SPARE, 0);
    const events = this.#events.slice(first, Math.ceil((scrollTop + clientHeight) / HEIGHT) + SPARE);
    // Tab stops at one row only, or there would be no way past the list.
    const tabStop = events.find((event) => event.seq === this.#chosen) ?? this.#events[this.#topIndex()];
    this.#remove((event) => !events.includes(event));
    events.forEach((event, offset) => {
      const row = this.#drawn.get(event) ?? this.#row(event);
      const call = this.#calls.get(event.seq);
      const mark = row.querySelector(".mark");
      row.style.top = `${(first + offset) * HEIGHT}px`;
      row.ariaPressed = event.seq === this.#chosen;
      row.tabIndex = event === tabStop ? 0 : -1;
      row.dataset.fate = call?.fate ?? "";
      mark.firstChild.data = call ? markOf(call) : "";
      mark.hidden = !call;
      // A row that stays is not moved, so it keeps the focus.
      if (!row.isConnected) this.#box.insertBefore(row, this.#box.children[offset] ?? null);
      this.#drawn.set(event, row);
    });
  }

  #topIndex() {
    return Math.ceil(this.#scroller.scrollTop / HEIGHT);
  }

  #remove(isUnwanted) {
    for (const [event, row] of this.#drawn) {
      if (!isUnwanted(event)) continue;
      if (row === document.activeElement) this.#scroller.focus({ preventScroll: true });
      row.remove();
      this.#drawn.delete(event);
    }
  }

  #onKey(key) {
    if (key.altKey || key.ctrlKey || key.metaKey || key.target.closest(".preview")) return;
    if (key.key === "Escape") return choose({ event: null });
    const page = Math.floor(this.#scroller.clientHeight / HEIGHT);
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[key.key];
    if (!step || !this.#events.length) return;
    key.preventDefault();
    const current = this.#events.findIndex((event) => event.seq === this.#chosen);
    const index = current < 0 ? this.#topIndex() + (Math.abs(step) > 1 ? step : 0) : current + step;
    const event = this.#events[Math.min(Math.max(index, 0), this.#events.length - 1)];
    choose({ event: event.seq }, { replace: current >= 0 });
    this.#drawn.get(event)?.focus({ preventScroll: true });
  }

  #row(event) {
    const { attempt, tool = event.type.startsWith("tool_") && event.payload.name } = event.payload;
    const text = event.payload.text ?? event.payload.message;
    const { label, level } = labelOf(event);
    const family = label.split(" ")[0];
    const onclick = () => choose({ event: event.seq });
    return el("button", { className: `row level-${level} family-${family}`, onclick },
      span("seq", String(event.seq)),
      span("time", CLOCK.format(new Date(event.timestamp))),
      nameTag(this.#run, authorOf(this.#run, event)),
      span("type", label),
      span("text",
        span("badge mark", new Text()),
        Number.isInteger(attempt) && attempt > 1 && span("badge again", `attempt ${attempt}`),
        typeof tool === "string" && el("code", {}, tool),
        typeof text === "string" ? text : otherFields(event).slice(0, 200)),
    );
  }
}

/** For an event with no `text`: its step, or else whatever the application put in it. */
function otherFields({ type, payload }) {
  const { eventScope, invocationId, files, recordSeq, recordDigest, ...rest } = payload;
  if (recordSeq && "step" in rest) return `step ${JSON.stringify(rest.step)}`;
  if (type.startsWith("tool_")) delete rest.name; // shown as the tool
  return Object.entries(rest).map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(", ");
}
