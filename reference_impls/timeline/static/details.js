// The side panel. Content is fetched only when it is asked for.

import { api, authorOf, badge, byId, count, el, nameTag, note, words } from "./common.js";

const GONE = {
  pruned: "This content was pruned.",
  lost: "This content is missing or damaged, and was not pruned.",
};

export function showEvent(run, event) {
  const { step, recordSeq } = event.payload ?? {};
  const when = `event ${event.seq} · ${new Date(event.timestamp).toLocaleString()}`;
  const payload = el("details", {},
    el("summary", {}, "Payload"),
    el("pre", {}, JSON.stringify(event.payload, null, 2)));
  const content = api(recordSeq && step ? "turn" : "event", { run: run.run_id, seq: event.seq });
  show(words(event.type), [nameTag(run, authorOf(event)), when], content, payload);
}

export function showTask(run, task) {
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
