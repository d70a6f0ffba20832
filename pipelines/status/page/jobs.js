import {byId, element, setTitle} from "./dom.js";
import {count, rate} from "./format.js";

const silent = {tone: "bad", headline: "The process does not answer.", detail: "Its log says why, and so does “sluice status” with its files."};
const say = (verdict, ...more) => [element("strong", "", verdict.headline), ` ${[verdict.detail, ...more].filter(Boolean).join(" ")}`];

// Each job keeps its link, so that a refresh does not swallow a click.
const links = new Map();

function card(s) {
  if (!links.has(s.job)) links.set(s.job, Object.assign(element("a", ""), {href: `jobs/${encodeURIComponent(s.job)}/`}));
  const link = links.get(s.job), figures = element("small", "", `${rate(s.read_per_second)}/s, lag ${count(s.lag)}`);
  link.className = `job ${s.verdict.tone}`;
  link.replaceChildren(element("h2", "", s.job, figures), ...say(s.verdict, s.troubles[0]));
  return link;
}

async function refresh() {
  try {
    const {jobs} = await (await fetch("status", {signal: AbortSignal.timeout(5000)})).json();
    byId("jobs").replaceChildren(...jobs.map(card));
    setTitle(jobs[0].verdict.tone === "good" ? "" : jobs[0].job, jobs[0].verdict);
  } catch {
    byId("jobs").replaceChildren(element("div", "job bad", ...say(silent)));
    setTitle("", silent);
  }
  setTimeout(refresh, 1000);
}

refresh();
