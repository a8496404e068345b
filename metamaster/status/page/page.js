// Asks the master that served this page, over and over, and says so when it stops answering.
import { makeCharts } from "./charts.js";
import { duration, element, fill, timeOfDay } from "./text.js";
import * as views from "./views.js";

const refreshMilliseconds = 2500;
const patienceMilliseconds = 6000;
const staleMilliseconds = 10000;

const part = id => document.getElementById(id);
const showSamples = makeCharts(part("charts"));
const ranges = [...part("ranges").children];

/** The last that the master said of itself and of the cluster, and when. */
let heard = null;
let failure = null;

async function ask(file) {
  // A page that was opened with a password in its address may not fetch from that address.
  const url = new URL(file, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(patienceMilliseconds) });
  if (!response.ok) throw new Error((await response.text()).trim(), { cause: response.status });
  return response.json();
}

function showVerdict() {
  const age = heard ? Date.now() - heard.at : 0;
  let health = "unknown";
  let verdict = views.verdict("?", "Loading", "Asking the master.");
  if (failure || age > staleMilliseconds) {
    const name = heard?.server.name ?? "The master";
    const why = failure?.cause === 401 ? `${name} no longer takes this token: reload the page.`
      : failure ? `${name} does not answer. The cluster may be well: try another master's page.`
      : `Asking ${name} again.`;
    verdict = views.verdict("?", failure ? "No answer" : "Out of date", [why, heard && ` What follows is from ${timeOfDay(heard.at)}.`]);
  } else if (heard) {
    health = heard.status.health;
    verdict = views.verdictOf(heard.status);
  }
  document.body.dataset.health = health;
  fill(part("verdict"), verdict);
  document.title = `${part("verdict").querySelector("h1").textContent} · Gabion`;
  fill(part("freshness"), heard && (health === "unknown" ? `${duration(age / 1000)} old` : `Updated ${timeOfDay(heard.at)}`));
}

function showStatus({ server, status }) {
  document.body.toggleAttribute("data-heard", true);
  document.body.toggleAttribute("data-led", status.leader !== "");
  const following = status.leader && status.leader !== server.name;
  fill(part("source"), server.name, following && `, showing the view of ${status.leader}`);
  fill(part("identity"), `Gabion ${server.version} · cluster ${server.cluster_id}`);
  for (const id of ["problems", "figures", "masters", "chunks", "disks"]) fill(part(id), views[id](status));
}

async function refreshHistory() {
  const chosen = () => ranges.find(button => button.ariaPressed === "true").value;
  const file = chosen();
  const history = await ask(file).catch(() => null);
  if (file !== chosen()) return;
  showSamples(history?.samples ?? []);
  fill(part("history-note"), !history ? "The leader did not send its history."
    : history.samples.length < 2 && `History begins when a master takes the lead, with a sample every ${duration(history.period_seconds)}.`);
}

async function refreshClients(server) {
  const page = await ask("clients.json").catch(() => null);
  fill(part("clients"), page ? views.clients(page, server.shows_files) : element("p", "empty quiet", "The leader did not list them."));
  fill(part("clients-note"), !server.shows_files && "File names are shown only where the page has a token.");
}

async function refresh() {
  try {
    const [server, status] = await Promise.all([ask("server.json"), ask("status.json")]);
    heard = { server, status, at: new Date() };
    failure = null;
  } catch (error) {
    failure = error;
  }
  showVerdict();
  if (failure) return;
  showStatus(heard);
  if (heard.status.leader) await Promise.all([refreshHistory(), refreshClients(heard.server)]);
}

async function keepRefreshing() {
  try {
    await refresh();
  } finally {
    setTimeout(keepRefreshing, refreshMilliseconds);
  }
}

for (const button of ranges) {
  button.onclick = () => {
    for (const other of ranges) other.ariaPressed = String(other === button);
    refreshHistory();
  };
}
showVerdict();
setInterval(showVerdict, 1000);
keepRefreshing();
