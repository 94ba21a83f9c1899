// One run's Timeline: drawing what the address chooses, and keeping the end in view.

import { choose, chosen } from "./address.js";
import { interruptions } from "./calls.js";
import { badge, byId, count, keepingFocus, onChange, poll, reporting, span } from "./common.js";
import { showDetails } from "./details.js";
import { Feed } from "./feed.js";
import { graph } from "./graph.js";
import { Previews } from "./previews.js";
import { Rows } from "./rows.js";

const NEAR = 600; // pixels from an end of the list, where the next page is fetched

export function showRun(runId) {
  const scroller = byId("scroller");
  const rows = new Rows(scroller, byId("rows"));
  const previews = new Previews(scroller, byId("previews"), settle);
  const roomBelow = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  let feed; // replaced and never emptied, so that a late answer can be told apart
  let following;
  let toReveal; // the seq to scroll to, once it has loaded
  let lastTop = 0;

  const drawRun = onChange((run, invocation) => {
    const about = run ? [badge(run.status), span("request", run.title), span("size", count(run.last_seq, "event"))] : [];
    byId("heading").replaceChildren(span("id", runId), ...about);
    Object.assign(byId("damage"), { hidden: !run?.damage, textContent: `Only the sound events are shown. ${run?.damage}` });
    keepingFocus(byId("graph"), run ? [graph(run, invocation), ...interruptions(run)] : []);
  });

  function restart(around) {
    feed = new Feed(runId, chosen().invocation, around);
    following = around === null;
    toReveal = around;
  }

  function followAddress() {
    const { invocation, event } = chosen();
    if (invocation !== feed.invocation || (event !== null && !feed.covers(event))) {
      restart(event);
      reporting(loadNewer);
    } else {
      toReveal = event;
      draw();
    }
  }

  async function loadNewer() {
    const asked = feed;
    const eventsWanted = () => !asked.hasNewer || following || roomBelow() < NEAR;
    const page = await asked.loadNewer(eventsWanted()).catch((error) => {
      if (error.status === 404 && asked === feed) { // deleted, or not begun yet
        restart(chosen().event);
        draw([]);
      }
      throw error;
    });
    if (asked !== feed) return 100;
    if (page === null) {
      restart(chosen().event);
      return 0;
    }
    draw(page.previews.filter((each) => [null, each.invocation_id].includes(feed.invocation)));
    if (feed.hasNewer && eventsWanted()) return 0;
    return page.previews.length ? 120 : 500;
  }

  async function loadOlder() {
    const asked = feed;
    if (!asked.hasOlder || scroller.scrollTop > NEAR) return;
    if ((await reporting(() => asked.loadOlder())) && asked === feed) draw();
  }

  function draw(live) {
    const { invocation, event, automatic } = chosen();
    const events = feed.events.filter((each) => automatic || !isAutomaticProgress(each));
    byId("show-automatic").checked = automatic;
    drawRun(feed.run, invocation);
    previews.holdingStill(() => {
      rows.show(feed.run, events, event);
      if (live) previews.show(feed.run, live);
    });
    if (feed.run && toReveal !== null) {
      rows.reveal(toReveal);
      following = isAtTheEnd();
      toReveal = null;
    }
    showDetails(feed.run, invocation, events.find((each) => each.seq === event));
    settle();
  }

  function isAtTheEnd() {
    return !feed.hasNewer && roomBelow() < 2;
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
    following = isAtTheEnd();
    settle();
  };
  byId("follow").onclick = () => {
    if (feed.hasNewer) {
      restart(null);
      choose({ event: null });
    }
    following = true;
    previews.fold();
    settle();
    scroller.focus(); // the button is about to go
  };
  byId("show-automatic").onchange = ({ target }) => choose({ automatic: target.checked ? 1 : null });
  window.onpopstate = followAddress;
  window.onresize = settle;

  document.title = `${runId} · Timeline`;
  byId("run").hidden = false;
  restart(chosen().event);
  poll(loadNewer);
}

function isAutomaticProgress({ type, level, payload }) {
  const routine = level === "info" || level === "debug";
  return routine && payload.automatic === true && type.includes("commit");
}
