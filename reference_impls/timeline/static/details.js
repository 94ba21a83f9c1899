// The side panel. Content is fetched only when it is asked for.

import { choose } from "./address.js";
import { callsOf, fateOf } from "./calls.js";
import { api, authorOf, badge, byId, count, el, labelOf, nameTag, note, onChange } from "./common.js";

const GONE = {
  pruned: "This content was pruned.",
  lost: "This content is missing or damaged, and was not pruned.",
};

// Its other arguments say what is shown, and it draws only when they change.
const redraw = onChange((draw) => draw());

/** The chosen event, or else the chosen invocation's task. It is fetched again when it changes. */
export function showDetails(run, invocation, event) {
  const task = run && Object.values(run.tasks).find((each) => each.invocation_id === invocation);
  if (event) {
    const call = callsOf(run).get(event.seq);
    redraw(() => showEvent(run, event, call), event.id, event.seq, event.timestamp, call, run.pruned_seq);
  } else if (task) {
    redraw(() => showTask(run, task), task, run.started_at, run.invocations[invocation].status, run.pruned_seq);
  } else {
    redraw(() => byId("details").replaceChildren(note("Choose an event to see what it holds.")));
  }
}

function showEvent(run, event, call) {
  const { step, recordSeq, files } = event.payload;
  const when = `event ${event.seq} · ${new Date(event.timestamp).toLocaleString()}`;
  const payload = el("details", { open: !recordSeq && !files }, // open where there is nothing else to see
    el("summary", {}, "Payload"),
    el("pre", {}, JSON.stringify(event.payload, null, 2)));
  const content = api(recordSeq && step ? "turn" : "event", { run: run.run_id, seq: event.seq });
  const about = [nameTag(run, authorOf(run, event)), when, call && fate(call)];
  show(labelOf(event).label, about, content, payload);
}

function fate(call) {
  const onclick = () => {
    choose({ event: call.next_seq });
    byId("details").focus(); // the button is gone
  };
  return el("span", { className: "fate" },
    fateOf(call), call.next_seq && el("button", { onclick }, `Go to event ${call.next_seq}`));
}

function showTask(run, task) {
  const about = [nameTag(run, task.invocation_id), badge(run.invocations[task.invocation_id].status)];
  show(task.kind, about, api("task", { run: run.run_id, task: task.id }));
}

async function show(title, about, answer, footer = "") {
  const body = el("div", {}, note("Loading…"));
  const byline = el("p", { className: "byline" }, ...about);
  byId("details").replaceChildren(el("h2", {}, title), byline, body, footer);
  try {
    body.replaceChildren(...(await answer).content.map(section));
  } catch (error) {
    body.replaceChildren(note(error.message));
  }
}

function section({ role, gone, text, omitted }) {
  return el("section", {},
    el("h3", {}, role),
    gone ? note(GONE[gone]) : el("pre", {}, text),
    omitted && note(`${count(omitted, "more character")} not shown.`),
  );
}
