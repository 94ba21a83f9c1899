// An unbroken stretch of one run's events, which grows at either end.

import { api } from "./common.js";

const END = Number.MAX_SAFE_INTEGER;
const HALF_A_PAGE = 100;

export class Feed {
  events = [];
  run = null; // the summary, once it has loaded
  hasOlder = false;
  hasNewer = false;
  #runId; #cursor = null; #start; #loadingOlder = false;

  /** It starts round event `around`, or at the end. */
  constructor(runId, invocation, around = null) {
    this.#runId = runId;
    this.invocation = invocation;
    this.#start = around === null ? END : Math.min(around + HALF_A_PAGE, END);
  }

  /** Whether it would have that event, if the run has it. */
  covers(seq) {
    const older = this.hasOlder && seq < this.events[0].seq;
    return this.run !== null && !older && !(this.hasNewer && seq > this.#cursor);
  }

  /** Fetch the summary, the previews and, unless `eventsWanted` is false, the next events. */
  async loadNewer(eventsWanted) {
    const cursor = this.#cursor;
    const isFirst = cursor === null;
    const page = await this.#page(isFirst ? { before: this.#start } : { after: eventsWanted ? cursor : END });
    if (cursor !== this.#cursor) return page; // another request has brought them
    if (this.run && !continues(this.run, page.run)) return null;
    this.run = page.run;
    if (!isFirst && !eventsWanted) return page;
    this.events = this.events.concat(page.events);
    // The summary was taken before the page, so a filter need not search that far again.
    const searched = isFirst ? Math.min(this.#start - 1, page.run.last_seq) : page.full ? 0 : page.run.last_seq;
    this.#cursor = Math.max(this.events.at(-1)?.seq ?? 0, searched);
    this.hasNewer = this.#cursor < page.run.last_seq;
    if (isFirst) this.hasOlder = page.full;
    return page;
  }

  /** True if that added events. */
  async loadOlder() {
    if (!this.hasOlder || this.#loadingOlder) return false;
    this.#loadingOlder = true;
    const page = await this.#page({ before: this.events[0].seq }).finally(() => (this.#loadingOlder = false));
    this.events = page.events.concat(this.events);
    this.hasOlder = page.full;
    return true;
  }

  #page(from) {
    return api("events", { run: this.#runId, invocation: this.invocation, ...from });
  }
}

/** False if the run was made again, restored, damaged or mended, so that what is held is stale. */
function continues(old, run) {
  const same = ["first_id", "started_at", "damage"].every((key) => old[key] === run[key]);
  return same && (run.last_seq > old.last_seq || run.last_id === old.last_id);
}
