import {byId, setLines, setRows, setText, setTitle} from "./dom.js";
import {bytes, clock, count, counted, duration, rate, secondsBetween} from "./format.js";
import {drawGraph} from "./graph.js";
import {drawPlot} from "./plot.js";

const refreshEvery = 1000;
// Output leaves in bursts, at checkpoints, so a plotted rate is that of a few points.
const smoothing = 3;

const show = (id, text) => setText(byId(id), text);

// A broker's outage shows once for each of its queues, and one of them says it all.
function withoutRepeats(troubles) {
  const alike = Map.groupBy(troubles, text => text.replace(/queue \d+/g, ""));
  return [...alike.values()].map(([first, ...rest]) => rest.length ? `${first}. The same goes for ${counted(rest.length, "more queue")}.` : first);
}

function showVerdict(phase, {tone, headline, detail = ""}, troubles) {
  setTitle(latest?.job, {tone, headline});
  byId("verdict").className = tone;
  byId("phase").className = `pill ${tone === "warning" ? "good" : tone}`;
  show("phase", phase);
  show("headline", headline);
  show("detail", detail);
  setLines(byId("troubles"), "li", withoutRepeats(troubles));
}

function showVersions({version, versions = {}}) {
  const others = Object.keys(versions).filter(worker => versions[worker] !== version);
  show("versions", others.length ? `The workers run different steps, as in an upgrade. These differ from this one: ${others.join(", ")}.` : "");
}

function showFigures(s) {
  const total = field => s.stages.reduce((sum, stage) => sum + stage[field], 0);
  const fate = {skipped: "skipped", dead_letter: "kept as dead letters", redelivered: "left to the broker", stop: "one stops the job"}[s.bad_records];
  show("read-rate", `${rate(s.read_per_second)}/s`);
  show("read", `${count(s.read)} since this start`);
  show("written-rate", `${rate(s.written_per_second)}/s`);
  show("written", `${count(s.written)} since this start`);
  show("lag", count(s.lag));
  show("behind", s.lag_seconds ? `${s.lag ? "" : "up to "}${duration(s.lag_seconds)} behind` : "nothing is waiting");
  show("age", s.checkpoints?.tasks ? duration(s.checkpoints.age_seconds) : "–");
  show("state", s.checkpoints ? `${bytes(s.checkpoints.state_bytes)} of state` : "");
  show("failed", count(total("failed")));
  show("late", `since this start; ${fate}${total("late") ? `; ${count(total("late"))} came late` : ""}`);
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
  show("workers", s.workers.length ? `the worst first; ${counted(s.workers.length, "worker")}, ${counted(s.rebalances, "rebalance")} here` : "");
  const worstFirst = s.queues.toSorted((a, b) => (b.lag_seconds ?? -1) - (a.lag_seconds ?? -1) || (b.lag ?? 0) - (a.lag ?? 0));
  setRows(byId("queues"), worstFirst.map(q => [
    q.shuffle ? `${q.stage} (shuffle)` : q.stage, q.queue_id, q.done ? "finished" : q.owner === s.worker ? "this worker" : q.owner ?? "nobody",
    ...(q.offset === undefined ? ["–", "–", "–"] : [count(q.offset), count(q.lag), q.lag_seconds ? duration(q.lag_seconds) : "0"]),
  ]), "None is known yet.");
  show("store", s.store ?? "");
  setRows(byId("checkpoints"), (s.checkpoints?.recent ?? []).slice(0, Math.min(Math.max(s.queues.length, 5), 10)).map(c => [
    clock(c.time), c.task, count(c.number), bytes(c.bytes), duration(c.pause_seconds), duration(c.commit_seconds), duration(c.seconds),
  ]), "This worker has had nothing to save.");
  setRows(byId("errors"), s.errors.map(e => [clock(e.time), e.subject, count(e.count), e.text]), "None.");
  byId("mishaps").hidden = !s.errors.length;
}

function render(s) {
  document.body.className = s.stages.length && !s.checkpoints ? "acknowledging" : "";
  show("job", s.job);
  show("about", [s.delivery, s.started && `started ${duration(secondsBetween(s.started, s.time))} ago`, s.worker && `worker ${s.worker}`].filter(Boolean).join(" · "));
  showVerdict(s.phase, s.verdict, s.troubles);
  showVersions(s);
  show("plan", s.plan ?? "");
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
  } catch {
    const since = latest ? ` The figures below are from ${clock(latest.time)}.` : "";
    showVerdict("unreachable", {
      tone: "bad", headline: "The worker does not answer.",
      detail: `The job may have failed or been stopped. Its log says why, and so does “sluice status FILE”.${since}`,
    }, []);
    document.body.classList.add("unreachable");
    return false;
  }
  return true;
}

refresh();
