// The invocations as a tree, with a task on each edge. Choosing one filters the events.

import { choose } from "./address.js";
import { badge, count, el, nameTag, span } from "./common.js";

const EDGES = { delegation: "delegated to", handoff: "handed off to" };

export function graph(run, chosen) {
  const tasks = Map.groupBy(Object.values(run.tasks), (task) => task.parent_id);

  function node(id, ...children) {
    const onclick = () => choose({ invocation: id, event: null });
    const name = JSON.stringify(id);
    return el("button", { className: "node", name, ariaPressed: id === chosen, onclick }, ...children);
  }

  function branch(invocation, task) {
    const { id, status, model_turns: turns, tools_failed: failed, tools_unknown: unknown } = invocation;
    const figures = [
      count(turns, "turn"), failed && count(failed, "failed tool"), unknown && count(unknown, "unknown outcome"),
    ].filter(Boolean).join(", ");
    const below = (tasks.get(id) ?? []).map((t) => branch(run.invocations[t.invocation_id], t));
    return el("li", {},
      task && span("edge", EDGES[task.kind]),
      node(id, nameTag(run, id), badge(status), span("figures", figures)),
      below.length && el("ul", {}, ...below),
    );
  }

  const roots = Object.values(run.invocations).filter((each) => each.parent_id === null);
  return el("ul", {}, el("li", {}, node(null, "Whole run")), ...roots.map((each) => branch(each)));
}
