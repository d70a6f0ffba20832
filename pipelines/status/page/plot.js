import {shape} from "./dom.js";
import {clock, short} from "./format.js";

const margin = {left: 44, right: 4, top: 8, bottom: 20};

// roundUp returns the next 1, 2, 4, 6 or 8 times a power of ten, which all halve well.
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(n));
  return [1, 2, 4, 6, 8, 10].find(step => step * power >= n) * power;
}

// drawPlot takes lines of [milliseconds, value] by their class, and shows at least a minute.
export function drawPlot(svg, lines, now) {
  const {width, height} = svg.getBoundingClientRect(), all = Object.values(lines).flat();
  const span = Math.max(60e3, now - Math.min(...all.map(([at]) => at))), top = roundUp(Math.max(10, ...all.map(([, value]) => value)));
  const x = at => width - margin.right - (now - at) / span * (width - margin.left - margin.right);
  const y = value => height - margin.bottom - value / top * (height - margin.top - margin.bottom);
  const parts = [];
  for (const value of [0, top / 2, top]) {
    parts.push(shape("line", {x1: x(now - span), x2: x(now), y1: y(value), y2: y(value)}));
    parts.push(shape("text", {x: margin.left - 8, y: y(value) + 4, "text-anchor": "end"}, short(value)));
  }
  const step = [15e3, 30e3, 60e3].find(step => x(now) - x(now - step) > 80) ?? 120e3;
  for (let at = Math.ceil((now - span) / step) * step; x(at) < width - 28; at += step) {
    parts.push(shape("text", {x: x(at), y: height - 3, "text-anchor": "middle"}, clock(at).slice(-8)));
  }
  for (const [name, line] of Object.entries(lines)) {
    if (line.length < 2) continue;
    const points = line.map(([at, value]) => `${x(at)},${y(value)}`).join(" ");
    parts.push(shape("polygon", {class: name, points: `${x(line[0][0])},${y(0)} ${points} ${x(line.at(-1)[0])},${y(0)}`}));
    parts.push(shape("polyline", {class: name, points}));
  }
  svg.replaceChildren(...parts);
}
