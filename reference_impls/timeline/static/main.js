import { showRun } from "./run.js";
import { showRuns } from "./runs.js";

const runId = new URLSearchParams(location.search).get("run");
if (runId === null) showRuns();
else showRun(runId);
