// The run list, a page at a time.

import { api, badge, byId, el, keepingFocus, onChange, poll } from "./common.js";

const PAGE_SIZE = 50;
const link = (page, text) => el("a", { href: `?page=${page}`, name: text }, text);

export function showRuns() {
  const asked = Number(new URLSearchParams(location.search).get("page"));
  const page = Number.isSafeInteger(asked) && asked > 1 ? asked : 1;
  const draw = onChange((runs) => {
    keepingFocus(document.querySelector("#runs tbody"), runs.slice(0, PAGE_SIZE).map(row));
    byId("no-runs").hidden = runs.length > 0 || page > 1;
    const links = [page > 1 && link(page - 1, "← Newer runs"), runs.length > PAGE_SIZE && link(page + 1, "Older runs →")];
    keepingFocus(byId("pages"), links.filter(Boolean));
  });
  byId("runs").hidden = false;
  poll(async () => {
    // One more than fits tells whether there is another page.
    draw(await api("runs", { offset: (page - 1) * PAGE_SIZE, limit: PAGE_SIZE + 1 }));
    return 1500;
  });
}

function row(run) {
  const total = (key) => Object.values(run.invocations).reduce((sum, each) => sum + each[key], 0);
  const figure = (number) => el("td", { className: "count" }, number.toLocaleString());
  const href = `?${new URLSearchParams({ run: run.run_id })}`;
  return el("tr", {},
    el("td", { className: "id" }, el("a", { href, name: run.run_id }, run.run_id)),
    el("td", {}, badge(run.status), run.pruned_seq && badge("pruned")),
    el("td", { className: "request" }, run.title, run.damage && el("div", { className: "damage" }, run.damage)),
    el("td", { className: "started" }, run.started_at && new Date(run.started_at).toLocaleString()),
    figure(total("model_turns")),
    figure(total("tools_failed")),
    figure(run.last_seq),
  );
}
