// The calls that have no result: where a crash struck, what was in flight and what was done again.

import { choose } from "./address.js";
import { el, nameTag, span } from "./common.js";

const FATES = {
  in_flight: () => "No result yet. The call is still running, or its process has died.",
  cut_off: (next) => `Interrupted by the end in event ${next}. It may have taken effect.`,
  repeated: (next) => `Interrupted before its result was stored, and made again in event ${next}.`,
  unknown: (next) => `Interrupted, and not made again. Event ${next} says that its outcome is unknown.`,
};

/** By the seq of each request. */
export function callsOf({ calls }) {
  const all = [...calls.lost, ...Object.values(calls.waiting)].sort((a, b) => a.seq - b.seq);
  return new Map(all.map((call) => [call.seq, call]));
}

export const fateOf = (call) => FATES[call.fate](call.next_seq);
export const markOf = (call) => (call.fate === "in_flight" ? "no result yet" : "interrupted");

export function interruptions(run) {
  const calls = [...callsOf(run).values()].filter((call) => call.fate !== "in_flight");
  if (!calls.length) return [];
  const item = (call) => el("li", {},
    el("button",
      { className: "interruption", name: `call ${call.seq}`, onclick: () => choose({ invocation: null, event: call.seq }) },
      nameTag(run, call.invocation_id), " ", el("code", {}, call.tool || call.kind), ` event ${call.seq}`,
      span("figures", fateOf(call))));
  return [el("h2", {}, "Interrupted calls"), el("ul", {}, ...calls.map(item))];
}
