import {byId, element, shape} from "./dom.js";
import {bytes, count, counted, duration, rate, secondsBetween} from "./format.js";

// place gives each stage the column after its last input's, and a row in which it blocks no link.
function place(stages) {
  const places = new Map(), byName = new Map(stages.map(stage => [stage.name, stage])), taken = new Set();
  const take = (column, row) => taken.add(`${column} ${row}`), isTaken = (column, row) => taken.has(`${column} ${row}`);
  function visit(stage) {
    if (places.has(stage.name)) return places.get(stage.name);
    const spot = {column: 0, row: 0};
    places.set(stage.name, spot);
    const inputs = stage.inputs.map(name => visit(byName.get(name)));
    if (inputs.length) {
      spot.column = Math.max(...inputs.map(input => input.column)) + 1;
      spot.row = Math.min(...inputs.map(input => input.row));
    } else if (stage.role === "sink") { // of dead letters, which any stage may feed
      spot.column = Math.max(...[...places.values()].map(other => other.column));
    }
    // A link turns just after its start, and then runs along this stage's row.
    const first = Math.min(spot.column, ...inputs.map(input => input.column + 1));
    const columns = Array.from({length: spot.column - first + 1}, (_, i) => first + i);
    while (columns.some(column => isTaken(column, spot.row))) spot.row++;
    for (const column of columns) take(column, spot.row);
    return spot;
  }
  stages.filter(stage => stage.inputs.length).forEach(visit);
  stages.forEach(visit);
  return places;
}

function describeTime({watermark}, status) {
  if (status.ahead_seconds) return `event time ${duration(status.ahead_seconds)} ahead`;
  if (!watermark) return "no event time yet";
  const behind = secondsBetween(watermark, status.time);
  return `event time ${duration(Math.abs(behind))} ${behind < 0 ? "ahead" : "behind"}`;
}

function card(stage, status) {
  const row = (label, ...values) => element("div", "row", label, ...values);
  const figure = (label, n) => element("span", "", `${label} `, element("b", label, rate(n)));
  const role = {source: stage.input, sink: `${stage.kind} sink`, stateful: stage.table ? "table" : "keyed state"}[stage.role] ?? "stateless";
  const made = element("div", "stage", Object.assign(element("div", "role", role), {title: role}), element("h3", "", stage.name));
  made.dataset.stage = stage.name;
  made.classList.toggle("table", stage.table === true);
  if (stage.inputs.length) made.append(element("div", "note inputs", `from ${stage.inputs.join(", ")}`));
  if (stage.role === "source") {
    made.append(row(figure("out", stage.out_per_second)));
  } else {
    const fill = element("div", "");
    fill.style.width = `${stage.busy_share * 100}%`;
    made.append(row(figure("in", stage.in_per_second), figure("out", stage.out_per_second)));
    made.append(row("busy", element("div", "bar", fill), `${count(stage.busy_share * 100)}%`));
  }
  if (stage.watermark || stage.waiting_for) {
    made.append(Object.assign(element("div", "note", describeTime(stage, status)), {title: stage.waiting_for ? `Waiting for ${stage.waiting_for}` : ""}));
  }
  if (stage.closes) made.append(element("div", "note", `next window closes in ${duration(secondsBetween(status.time, stage.closes))}`));
  if (stage.keeps) made.append(element("div", "note", `keeps ${stage.keeps}`));
  if (stage.state) {
    const {keys, memory_bytes, disk_bytes, store_bytes} = stage.state;
    const places = [`${bytes(memory_bytes)} in memory`, ...(disk_bytes ? [`${bytes(disk_bytes)} on disk`] : []), `${bytes(store_bytes)} stored`];
    made.append(element("div", "note", `${counted(keys, stage.table ? "row" : "key")}: ${places.join(", ")}`));
  }
  const mishaps = Object.entries({bad: stage.failed, late: stage.late, retried: stage.retries}).filter(([, n]) => n);
  if (mishaps.length) made.append(element("div", "note warning", mishaps.map(([what, n]) => `${count(n)} ${what}`).join(", ")));
  if (status.bottleneck?.stage === stage.name) {
    made.classList.add("bottleneck");
    made.append(element("span", "flag", "bottleneck"));
  }
  return made;
}

function link(from, to, gap, flowing) {
  const origin = byId("graph").getBoundingClientRect(), start = from.getBoundingClientRect(), end = to.getBoundingClientRect();
  const x0 = start.right - origin.left, y0 = (start.top + start.bottom) / 2 - origin.top;
  const x1 = end.left - origin.left - 3, y1 = (end.top + end.bottom) / 2 - origin.top;
  const turned = Math.min(x0 + gap, x1) - 8, middle = (x0 + turned) / 2;
  const d = `M${x0} ${y0}C${middle} ${y0} ${middle} ${y1} ${turned} ${y1}H${x1}m-5 -4l5 4l-5 4`;
  return shape("path", {d, class: flowing ? "flowing" : ""});
}

export function drawGraph(status) {
  const places = place(status.stages), cards = new Map();
  for (const stage of status.stages) {
    const made = card(stage, status), {column, row} = places.get(stage.name);
    made.style.gridArea = `${row + 1} / ${column + 1}`;
    made.style.order = column;
    cards.set(stage.name, made);
  }
  const graph = byId("graph"), links = byId("links");
  // A long pipeline shrinks a little before it scrolls. A column and its gap are at least 16.5em wide.
  const columns = Math.max(0, ...[...places.values()].map(spot => spot.column)) + 1;
  graph.style.fontSize = `${Math.min(Math.max(graph.parentNode.clientWidth / (16.5 * columns - 2.5), 10), 12)}px`;
  graph.replaceChildren(links, ...cards.values());
  if (getComputedStyle(links).display === "none") return; // A narrow page lists the stages, each with its inputs.
  const lefts = [...new Set([...cards.values()].map(made => made.offsetLeft))].sort((a, b) => a - b);
  const gap = lefts[1] - lefts[0] - graph.lastChild.offsetWidth;
  const giving = new Set(status.stages.filter(stage => stage.out_per_second > 0).map(stage => stage.name));
  links.replaceChildren(...status.stages.flatMap(stage => stage.inputs.map(input => link(cards.get(input), cards.get(stage.name), gap, giving.has(input)))));
}
