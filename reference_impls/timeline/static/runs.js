// The run list.

import { api, badge, byId, el, onChange, poll } from "./common.js";

export function showRuns() {
  byId("runs").hidden = false;
  const draw = onChange((runs) => {
    const body = el("tbody");
    for (const run of runs) body.append(row(run));
    document.querySelector("#runs tbody").replaceWith(body);
    byId("no-runs").hidden = runs.length > 0;
  });
  poll(async () => {
    draw(await api("runs"));
    return 1500;
  });
}

function row(run) {
  const total = (key) => Object.values(run.invocations).reduce((sum, each) => sum + each[key], 0);
  const figure = (number) => el("td", { className: "count" }, number.toLocaleString());
  const link = el("a", { href: `?${new URLSearchParams({ run: run.run_id })}` }, run.run_id);
  return el("tr", {},
    el("td", {}, link),
    el("td", {}, badge(run.status), run.pruned_seq && badge("pruned")),
    el("td", { className: "request" }, run.title),
    el("td", {}, run.started_at && new Date(run.started_at).toLocaleString()),
    figure(total("model_turns")),
    figure(total("tools_failed")),
    figure(run.last_seq),
  );
}
