import {byId, setLines, setRows, setText} from "./dom.js";
import {bytes, clock, count, counted, duration, rate, secondsBetween} from "./format.js";
import {drawGraph} from "./graph.js";
import {drawPlot} from "./plot.js";

const refreshEvery = 1000;
// Output leaves in bursts, at checkpoints, so a plotted rate is that of a few points.
const smoothing = 3;
// A worker that is further behind than this many seconds is not keeping up.
const lagging = 5;

const show = (id, text) => setText(byId(id), text);

// judge answers whether the job is keeping up, and if not why, as a tone, a headline and a detail.
function judge(s) {
  if (s.troubles.length) {
    if (s.phase === "stopped") return ["bad", "The job has failed.", ""];
    if (!s.live) return ["bad", "The worker is stuck.", "A restart may help."];
    if (s.guard_violations) return ["bad", "Another consumer is using the group.", ""];
    return ["bad", "Not ready.", "The worker keeps trying, and goes on by itself once this is mended."];
  }
  const resting = {
    starting: ["", "Starting.", "It is connecting to its store, sources and sinks."],
    standby: ["good", "Standing by.", "Other workers hold every task, and this one takes over if one of them stops."],
    stopping: ["", "Stopping.", "It is finishing its output."],
    stopped: ["", "Not running.", ""],
    finished: ["good", "Finished.", "The job has reached the end of its input."],
  }[s.phase];
  if (resting) return resting;

  const before = s.history.at(-10) ?? s.history[0], behind = s.lag_seconds >= lagging;
  const trend = !before || before.lag === s.lag ? "Behind" : before.lag > s.lag ? "Catching up" : "Falling behind";
  const headline = behind ? `${trend}: ${counted(s.lag, "message")} and ${duration(s.lag_seconds)} of lag.` : "Keeping up.";
  if (s.bottleneck) {
    const culprit = s.bottleneck.stage ? `The bottleneck is “${s.bottleneck.stage}”. ` : "";
    return ["warning", behind ? headline : "At its limit.", culprit + s.bottleneck.reason];
  }
  if (behind) return ["warning", headline, ""];
  if (s.read_per_second > 0 || s.history.length < 2) return ["good", headline, ""];
  const waiting = s.stages.find(stage => stage.watermark);
  return ["good", headline, waiting ? `No messages are arriving, and “${waiting.name}” is waiting for ${waiting.waiting_for ?? "a newer record"}.` : "No messages are arriving."];
}

// A broker's outage shows once for each of its queues, and one of them says it all.
function withoutRepeats(troubles) {
  const alike = Map.groupBy(troubles, text => text.replace(/queue \d+/g, ""));
  return [...alike.values()].map(([first, ...rest]) => rest.length ? `${first}. The same goes for ${counted(rest.length, "more queue")}.` : first);
}

function showVerdict(phase, [tone, headline, detail], troubles) {
  byId("verdict").className = tone;
  byId("phase").className = `pill ${tone === "warning" ? "good" : tone}`;
  show("phase", phase);
  show("headline", headline);
  show("detail", detail);
  setLines(byId("troubles"), "li", withoutRepeats(troubles));
}

function showFigures(s) {
  const total = field => s.stages.reduce((sum, stage) => sum + stage[field], 0);
  const fate = {skipped: "skipped", dead_letter: "kept as dead letters", redelivered: "left to the broker", stop: "one stops the job"}[s.bad_records];
  show("read-rate", `${rate(s.read_per_second)}/s`);
  show("read", `${count(s.read)} in all`);
  show("written-rate", `${rate(s.written_per_second)}/s`);
  show("written", `${count(s.written)} in all`);
  show("lag", count(s.lag));
  show("behind", s.lag_seconds ? `${s.lag ? "" : "up to "}${duration(s.lag_seconds)} behind` : "nothing is waiting");
  show("age", s.checkpoints?.tasks ? duration(s.checkpoints.age_seconds) : "–");
  show("state", s.checkpoints ? `${bytes(s.checkpoints.state_bytes)} of state` : "");
  show("failed", count(total("failed")));
  show("late", total("late") ? `${fate}; ${count(total("late"))} more came late` : fate);
}

function showPlots({history, time}) {
  const rates = field => history.slice(1).map((point, i) => {
    const from = history[Math.max(i + 1 - smoothing, 0)];
    return [Date.parse(point.time), (point[field] - from[field]) / secondsBetween(from.time, point.time)];
  });
  const now = Date.parse(history.at(-1)?.time ?? time);
  drawPlot(byId("throughput"), {read: rates("read"), written: rates("written")}, now);
  drawPlot(byId("lags"), {lag: history.map(point => [Date.parse(point.time), point.lag])}, now);
}

function showTables(s) {
  show("workers", s.workers.length ? `${counted(s.workers.length, "worker")}, ${counted(s.rebalances, "rebalance")} here` : "");
  setRows(byId("queues"), s.queues.map(q => [
    q.queue, q.done ? "finished" : q.owner === s.worker ? "this worker" : q.owner ?? "nobody",
    ...(q.offset === undefined ? ["–", "–", "–"] : [count(q.offset), count(q.lag), q.lag_seconds ? duration(q.lag_seconds) : "0"]),
  ]), "None is known yet.");
  show("store", s.store ?? "");
  setRows(byId("checkpoints"), (s.checkpoints?.recent ?? []).slice(0, Math.min(Math.max(s.queues.length, 5), 10)).map(c => [
    clock(c.time), c.task, count(c.number), bytes(c.bytes), duration(c.pause_seconds), duration(c.commit_seconds), duration(c.seconds),
  ]), "This worker has had nothing to save.");
  setRows(byId("errors"), s.errors.map(e => [clock(e.time), e.subject, count(e.count), e.text]), "None.");
}

function render(s) {
  document.title = `${s.job} · Sluice`;
  document.body.className = s.stages.length && !s.checkpoints ? "acknowledging" : "";
  show("job", s.job);
  show("about", [s.delivery, s.started && `started ${duration(secondsBetween(s.started, s.time))} ago`, s.worker && `worker ${s.worker}`].filter(Boolean).join(" · "));
  showVerdict(s.phase, judge(s), s.troubles);
  showFigures(s);
  drawGraph(s);
  showPlots(s);
  showTables(s);
}

let latest;

async function refresh() {
  const answered = await load();
  setTimeout(refresh, refreshEvery);
  if (answered) render(latest);
}

async function load() {
  try {
    const response = await fetch("status", {signal: AbortSignal.timeout(5000)});
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    latest = await response.json();
  } catch (error) {
    const since = latest ? ` The figures below are from ${clock(latest.time)}.` : "";
    showVerdict("unreachable", ["bad", "The worker does not answer.", `${error.message}.${since}`], []);
    document.body.classList.add("unreachable");
    return false;
  }
  return true;
}

refresh();
