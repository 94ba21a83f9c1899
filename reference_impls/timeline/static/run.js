// One run's Timeline: fetching pages in both directions, and keeping the end in view.

import { api, badge, byId, count, onChange, poll, reporting, span } from "./common.js";
import { showEvent, showTask } from "./details.js";
import { graph } from "./graph.js";
import { Previews } from "./previews.js";
import { Rows } from "./rows.js";

const NEAR_THE_TOP = 600; // pixels; the next older page is fetched from here on

export function showRun(runId) {
  const scroller = byId("scroller");
  const rows = new Rows(scroller, byId("rows"), showEvent);
  const previews = new Previews(byId("previews"), settle);
  let following = true;
  let lastTop = 0;
  let feed = emptyFeed(null); // replaced when the filter changes, so a late answer can be told apart

  const drawRun = onChange((run, chosen) => {
    const title = span("request", run.title);
    const size = span("size", count(run.last_seq, "event"));
    byId("heading").replaceChildren(span("id", runId), badge(run.status), title, size);
    byId("graph").replaceChildren(graph(run, chosen, choose));
  });

  function choose(invocation, run) {
    feed = emptyFeed(invocation);
    following = true;
    const task = Object.values(run.tasks).find((each) => each.invocation_id === invocation);
    if (task) showTask(run, task);
    reporting(loadNewer);
  }

  async function loadNewer() {
    const asked = feed;
    const { cursor, invocation } = asked;
    const from = cursor === null ? { before: Number.MAX_SAFE_INTEGER } : { after: cursor };
    const page = await api("events", { run: runId, invocation, ...from });
    if (asked !== feed || cursor !== feed.cursor) return 100;
    const behind = cursor !== null && page.full;
    if (cursor === null) feed.hasOlder = page.full;
    feed.events.push(...page.events);
    // The projection was taken before the page, so a filter need not search that far again.
    feed.cursor = Math.max(feed.events.at(-1)?.seq ?? 0, behind ? 0 : page.run.last_seq);
    feed.run = page.run;
    drawRun(page.run, invocation);
    if (cursor === null || page.events.length) drawRows();
    previews.show(page.run, page.previews.filter((p) => [null, p.invocation_id].includes(invocation)));
    settle();
    if (behind) return 0;
    return page.previews.length ? 120 : 500;
  }

  async function loadOlder() {
    const asked = feed;
    if (!asked.hasOlder || asked.loadingOlder || scroller.scrollTop > NEAR_THE_TOP) return;
    asked.loadingOlder = true;
    const query = { run: runId, invocation: asked.invocation, before: asked.events[0].seq };
    const page = await reporting(() => api("events", query));
    asked.loadingOlder = false;
    if (!page || asked !== feed) return;
    feed.events = page.events.concat(feed.events);
    feed.hasOlder = page.full;
    drawRows();
    settle();
  }

  function drawRows() {
    const showAll = byId("show-automatic").checked;
    const events = feed.events.filter((event) => showAll || !isAutomaticProgress(event));
    // Rows arrive above the previews, and must not push away one that is being read.
    rows.show(feed.run, events, { keepEnd: previews.beingRead });
  }

  function settle() {
    const pinned = following && !previews.beingRead;
    if (pinned) scroller.scrollTop = scroller.scrollHeight;
    lastTop = scroller.scrollTop;
    byId("follow").hidden = pinned;
    rows.draw();
    loadOlder();
  }

  scroller.onscroll = () => {
    if (scroller.scrollTop === lastTop) return; // the page's own doing, not the reader's
    following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 2;
    settle();
  };
  byId("follow").onclick = () => {
    following = true;
    previews.fold();
    settle();
  };
  byId("show-automatic").onchange = () => {
    drawRows();
    settle();
  };
  window.onresize = settle;

  document.title = `${runId} · Timeline`;
  byId("run").hidden = false;
  poll(loadNewer);
}

function emptyFeed(invocation) {
  return { invocation, events: [], cursor: null, hasOlder: false, loadingOlder: false };
}

function isAutomaticProgress({ type, level, payload }) {
  const routine = level === "info" || level === "debug";
  return routine && payload?.automatic === true && String(type).includes("commit");
}
