// The parts of the page, each made from an answer of the master.
import { count, counted, duration, element, quiet, rate, size, userText } from "./text.js";

const tag = (tone, text) => element("span", `tag ${tone}`, text);
const code = text => element("code", "", text);
const serversOf = disks => new Set(disks.map(disk => disk.server));

function bar(tone, part) {
  const filled = element("i");
  filled.style.width = `${part > 0 ? Math.max(100 * part, 1).toFixed(1) : 0}%`;
  return element("span", `bar ${tone}`, filled);
}

/** `columns` maps each heading to its cell. One that begins with "#" is aligned as numbers are. */
function table(rows, columns, ifEmpty) {
  if (rows.length === 0) return element("p", "empty quiet", ifEmpty);
  const cells = (tagName, contentOf) => element("tr", "", Object.entries(columns).map(([key, cellOf]) => {
    const heading = key.replace("#", "");
    const cell = element(tagName, key === heading ? "" : "number", element("div", "", contentOf(heading, cellOf)));
    cell.dataset.column = heading;
    return cell;
  }));
  return element("table", "", element("thead", "", cells("th", heading => heading)),
                 element("tbody", "", rows.map(row => cells("td", (_, cellOf) => cellOf(row)))));
}

export function verdict(sign, title, detail) {
  const mark = element("span", "sign", sign);
  mark.ariaHidden = "true";
  return [mark, element("div", "", element("h1", "", title), element("p", "quiet", detail))];
}

export function verdictOf(status) {
  if (status.health === "ok") {
    const servers = counted(serversOf(status.disks).size, "chunk server");
    return verdict("✓", "Healthy", `${counted(status.masters.length, "master")} and ${servers}, led by ${status.leader}.`);
  }
  if (status.health === "degraded") return verdict("!", "Degraded", "The cluster is serving, but needs attention.");
  if (status.leader) return verdict("✕", "Unavailable", "Some files cannot be read or written.");
  return verdict("✕", "Unavailable", "No master leads, as far as this one can tell, so nothing is known of disks or clients.");
}

function step({ purpose, command }) {
  // Browsers offer the clipboard only over TLS and on loopback, which is everywhere that this page is served.
  const copy = element("button", "", "Copy");
  copy.onclick = async () => {
    await navigator.clipboard.writeText(command);
    copy.textContent = "Copied";
  };
  return element("div", "step", quiet(purpose), element("div", "command", code(command), copy));
}

export function problems(status) {
  const item = (tone, label) => problem =>
    element("li", "", element("p", "", tag(tone, label), problem.text), problem.next.map(step));
  return [status.problems.map(item(status.health === "unavailable" ? "bad" : "warn", "Problem")),
          status.notices.map(item("plain", "Notice"))];
}

export function figures(status) {
  const figure = (title, value, detail) =>
    element("div", "card padded", element("h3", "", title), element("p", "figure", value), element("p", "quiet", detail));
  const up = status.disks.filter(disk => disk.up);
  return [
    figure("Free space", size(status.free_bytes), `of ${size(status.total_bytes)}, at ${counted(status.copies, "copy", "copies")}`),
    figure("Writing", rate(status.written_bytes_per_second), "by clients"),
    figure("Reading", rate(status.read_bytes_per_second), "by clients"),
    figure("Disks up", `${count(up.length)} of ${count(status.disks.length)}`, `on ${counted(serversOf(status.disks).size, "server")}`),
    figure("Files and folders", count(status.inodes), `in ${counted(status.chunks, "chunk")}`),
    figure("Clients", count(status.clients), "connected"),
  ];
}

export function masters(status) {
  const state = master => {
    if (!master.up) return tag("bad", "Down");
    if (!status.leader) return tag("warn", "No quorum");
    if (master.name === status.leader) return [tag("good", "Up"), tag("first", "Leader")];
    return master.voting ? tag("good", "Up") : tag("warn", "Not voting");
  };
  return table(status.masters, {
    Name: master => element("b", "", master.name),
    State: state,
    Address: master => code(master.address),
    Version: master => quiet(master.version || "–"),
  }, "None is known.");
}

function repair({ chunks_to_repair: left, repair: progress }) {
  if (left === 0) return element("p", "repair quiet", "Nothing waits for repair.");
  const working = left - progress.blocked;
  const facts = [
    progress.bytes_per_second > 0 && rate(progress.bytes_per_second),
    working > 0 && progress.chunks_per_minute > 0 && `about ${duration(60 * working / progress.chunks_per_minute)} left`,
    progress.delay_seconds > 0 && `waiting ${duration(progress.delay_seconds)} more for what is down`,
    progress.blocked > 0 && `${count(progress.blocked)} blocked`,
  ].filter(fact => fact);
  const total = progress.done + left;
  return element("div", "repair", element("b", "", `Repaired ${count(progress.done)} of ${counted(total, "chunk")}`),
                 bar("third", progress.done / total), quiet(facts.join(" · ")));
}

export function chunks(status) {
  const numbers = status.chunks_by_copies;
  const total = numbers.reduce((sum, number) => sum + number, 0);
  const rows = [];
  for (let copies = Math.max(status.copies, numbers.length - 1); copies >= 0; --copies) {
    const number = numbers[copies] ?? 0;
    if (number === 0 && copies > status.copies) continue;
    // Files may ask for fewer copies than the default, so a low number alone is no fault.
    const short = copies < status.copies && status.health !== "ok";
    rows.push(element("span", "", copies === 0 ? "No copy" : counted(copies, "copy", "copies")),
              bar(copies === 0 ? "bad" : short ? "warn" : "good", number / total),
              element(number ? "b" : "span", number ? "number" : "number quiet", count(number)));
  }
  return [element("div", "copies", rows), repair(status)];
}

function diskState(disk) {
  return [disk.up ? tag("good", "Up") : tag("bad", "Down"),
          disk.draining && tag("warn", "Draining"),
          disk.full && tag("warn", "Full"),
          disk.io_errors > 0 && tag("bad", counted(disk.io_errors, "I/O error")),
          disk.damaged_replicas > 0 && tag("warn", `${count(disk.damaged_replicas)} damaged`)];
}

function diskSpace({ up, total_bytes: total, free_bytes: free }) {
  if (total === 0) return quiet("–");
  const taken = 1 - free / total;
  return element("div", "space", bar(!up ? "plain" : taken > 0.9 ? "warn" : "first", taken), quiet(`${size(free)} free of ${size(total)}`));
}

export function disks(status) {
  return table(status.disks, {
    Server: disk => element("b", "", disk.server),
    State: diskState,
    Disk: disk => code(disk.address),
    Host: disk => [disk.host, disk.rack && quiet(` in ${disk.rack}`)],
    Space: diskSpace,
    "#Replicas": disk => count(disk.replicas),
    "#Write": disk => disk.up ? rate(disk.written_bytes_per_second) : "–",
    "#Read": disk => disk.up ? rate(disk.read_bytes_per_second) : "–",
  }, "None has joined yet.");
}

function holds(client, showsFiles) {
  if (client.holds.length === 0) return quiet("Nothing");
  const nameOf = hold => hold.path ? userText(hold.path) : `inode ${hold.inode}${showsFiles ? ", deleted" : ""}`;
  const how = hold => [hold.mode, hold.delegation !== "none" && hold.delegation, hold.lock_count > 0 && counted(hold.lock_count, "lock")];
  return element("ul", "",
    client.holds.map(hold => element("li", "", code(nameOf(hold)), quiet(` ${how(hold).filter(word => word).join(", ")}`))),
    client.more_holds && element("li", "quiet", "and more: see ", code("gabion clients")));
}

export function clients(page, showsFiles) {
  return [table(page.clients, {
    Client: client => [userText(client.label), client.ended && [" ", tag("warn", "Lease ended")]],
    Key: client => client.key || quiet("–"),
    Holds: client => holds(client, showsFiles),
  }, "None is connected."), page.more && element("p", "empty quiet", "There are more: see ", code("gabion clients"))];
}
