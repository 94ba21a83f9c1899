// The events as rows of one height. Only those in view, and a few more, exist as elements.

import { authorOf, el, nameTag, span, words } from "./common.js";

const HEIGHT = 30; // as .row in style.css
const SPARE = 10;
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });

export class Rows {
  #scroller; #box; #onChoose; #run;
  #events = [];
  #drawn = new Map(); // seq to element
  #chosen = null;

  constructor(scroller, box, onChoose) {
    this.#scroller = scroller;
    this.#box = box;
    this.#onChoose = onChoose;
  }

  /** Replace the list. The top row in view stays in place, or with `keepEnd` a visible end. */
  show(run, events, { keepEnd }) {
    const { scrollTop, clientHeight } = this.#scroller;
    const oldIndex = Math.floor(scrollTop / HEIGHT);
    const anchor = this.#events[oldIndex];
    const newIndex = anchor ? events.findIndex((event) => event.seq >= anchor.seq) : -1;
    let shift = newIndex < 0 ? 0 : newIndex - oldIndex;
    if (keepEnd && this.#events.length * HEIGHT < scrollTop + clientHeight) {
      shift = events.length - this.#events.length;
    }
    this.#run = run;
    this.#events = events;
    this.#box.style.height = `${events.length * HEIGHT}px`;
    if (shift) this.#scroller.scrollTop = scrollTop + shift * HEIGHT;
  }

  draw() {
    const { scrollTop, clientHeight } = this.#scroller;
    const first = Math.max(Math.floor(scrollTop / HEIGHT) - SPARE, 0);
    const events = this.#events.slice(first, Math.ceil((scrollTop + clientHeight) / HEIGHT) + SPARE);
    const wanted = new Map(events.map((e) => [e.seq, this.#drawn.get(e.seq) ?? this.#row(e)]));
    for (const [seq, row] of this.#drawn) if (!wanted.has(seq)) row.remove();
    [...wanted].forEach(([seq, row], offset) => {
      row.style.top = `${(first + offset) * HEIGHT}px`;
      row.ariaPressed = seq === this.#chosen;
      // A row that stays is not moved, so it keeps the focus.
      if (!row.isConnected) this.#box.insertBefore(row, this.#box.children[offset] ?? null);
    });
    this.#drawn = wanted;
  }

  #row(event) {
    const { tool, text, attempt } = event.payload ?? {};
    const family = String(event.type).split("_")[0];
    const onclick = () => {
      this.#chosen = event.seq;
      this.draw();
      this.#onChoose(this.#run, event);
    };
    return el("button", { className: `row level-${event.level} family-${family}`, onclick },
      span("seq", String(event.seq)),
      span("time", CLOCK.format(new Date(event.timestamp))),
      nameTag(this.#run, authorOf(event)),
      span("type", words(event.type)),
      span("text",
        attempt > 1 && span("badge again", `attempt ${attempt}`),
        typeof tool === "string" && el("code", {}, tool),
        typeof text === "string" ? text : otherFields(event).slice(0, 200)),
    );
  }
}

/** For an event with no `text`: its step, or else whatever the application put in it. */
function otherFields({ payload }) {
  const { eventScope, files, recordSeq, recordDigest, ...rest } = payload ?? {};
  if (recordSeq && "step" in rest) return `step ${rest.step}`;
  return Object.entries(rest).map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(", ");
}
