// Charts of the leader's history. The legend gives the newest sample, or the one under the pointer.
import { element, fill, latency, quiet, rate, size, timeOfDay } from "./text.js";

const kinds = [
  { title: "Throughput", format: rate, axis: byteAxis, series: [
    { name: "Write", style: "first", filled: true, value: sample => sample.written_bytes_per_second },
    { name: "Read", style: "second", filled: true, value: sample => sample.read_bytes_per_second },
    { name: "Repair", style: "third", value: sample => sample.repair_bytes_per_second },
  ] },
  { title: "Latency at the disks", format: latency, axis: latencyAxis, series: [
    { name: "Write p50", style: "first", value: sample => sample.write_median_us },
    { name: "Read p50", style: "second", value: sample => sample.read_median_us },
    { name: "Write p99", style: "first faint", value: sample => sample.write_p99_us },
    { name: "Read p99", style: "second faint", value: sample => sample.read_p99_us },
  ] },
  { title: "Space for files", format: size, axis: byteAxis, series: [
    { name: "Taken", style: "first", filled: true, value: sample => sample.total_bytes - sample.free_bytes },
    { name: "Size", style: "plain faint", value: sample => sample.total_bytes },
  ] },
];

const frame = { left: 62, right: 2, top: 8, bottom: 120, labels: 136 };

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// An axis that reaches `highest` gives round values to label, and the part of its height at which a value lies.
function byteAxis(highest) {
  const unit = 1024 ** Math.max(1, Math.floor(Math.log2(highest) / 10));
  const steps = [1, 10, 100].flatMap(decade => [1, 2, 3, 4, 6, 8].map(step => step * decade));
  const top = unit * (steps.find(step => step * unit >= highest) ?? 1024);
  return { ticks: [0, top / 2, top], part: value => value / top };
}

/** Logarithmic, so that one slow request does not flatten the rest. It starts at 10 µs. */
function latencyAxis(highest) {
  const decades = Math.max(2, Math.ceil(Math.log10(highest / 10)));
  return { ticks: Array.from({ length: decades + 1 }, (_, decade) => 10 ** (decade + 1)),
           part: value => Math.max(0, Math.log10(value / 10)) / decades };
}

/** Stretches of [x, y], apart wherever there was nothing to measure. */
function stretches(points) {
  const all = [[]];
  for (const point of points) {
    if (point) all.at(-1).push(point);
    else all.push([]);
  }
  return all.filter(stretch => stretch.length > 0);
}

function traces(series, samples, x, y) {
  const points = samples.map(sample => {
    const value = series.value(sample);
    return value === null ? null : [x(sample.time).toFixed(1), y(value).toFixed(1)];
  });
  return stretches(points).flatMap(stretch => {
    const line = `M${stretch.join("L")}h0`;
    const area = `${line}V${frame.bottom}H${stretch[0][0]}Z`;
    return [...(series.filled ? [shape("path", { class: `area ${series.style}`, d: area })] : []),
            shape("path", { class: `trace ${series.style}`, d: line })];
  });
}

class Chart {
  #kind;
  #samples = [];
  #pointer = null;
  #moment = quiet();
  #legend = element("ul", "legend");
  #plot;

  constructor(kind, parent) {
    this.#kind = kind;
    this.#plot = shape("svg", { role: "img", "aria-label": `${kind.title} over time` });
    this.#plot.onpointermove = event => this.#point(event.clientX - this.#plot.getBoundingClientRect().left);
    this.#plot.onpointerleave = () => this.#point(null);
    const card = element("div", "card padded chart", element("h3", "", kind.title, this.#moment), this.#plot, this.#legend);
    parent.append(card);
    new ResizeObserver(() => this.#draw()).observe(card);
  }

  show(samples) {
    this.#samples = samples;
    this.#draw();
  }

  #point(position) {
    this.#pointer = position;
    this.#draw();
  }

  #draw() {
    const { format, axis, series } = this.#kind;
    const samples = this.#samples;
    const right = this.#plot.getBoundingClientRect().width - frame.right;
    if (right <= frame.left) return;
    const end = samples.at(-1)?.time ?? Date.now() / 1000;
    const start = Math.min(samples[0]?.time ?? end, end - 60);
    const { ticks, part } = axis(Math.max(0, ...series.flatMap(one => samples.map(one.value))));
    const x = time => frame.left + (right - frame.left) * (time - start) / (end - start);
    const y = value => frame.bottom - (frame.bottom - frame.top) * part(value);
    const clock = time => timeOfDay(new Date(time * 1000));

    const shapes = ticks.flatMap(value => [
      shape("line", { class: "rule", x1: frame.left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: frame.left - 6, y: y(value) + 3, "text-anchor": "end" }, value ? format(value) : "0")]);
    for (const [time, anchor] of [[start, "start"], [(start + end) / 2, "middle"], [end, "end"]]) {
      const label = clock(time).slice(0, end - start > 600 ? 5 : 8);
      shapes.push(shape("text", { x: x(time), y: frame.labels, "text-anchor": anchor }, label));
    }
    shapes.push(...series.toReversed().flatMap(one => traces(one, samples, x, y)));

    const pointed = this.#pointer === null ? undefined : samples.find(sample => x(sample.time) >= this.#pointer);
    if (pointed) {
      shapes.push(shape("line", { class: "cursor", x1: x(pointed.time), x2: x(pointed.time), y1: frame.top, y2: frame.bottom }));
    }
    this.#plot.replaceChildren(...shapes);
    fill(this.#moment, pointed && clock(pointed.time));
    const sample = pointed ?? samples.at(-1);
    fill(this.#legend, series.map(one => {
      const value = sample ? one.value(sample) : null;
      return element("li", one.style, quiet(one.name), element("b", "", value === null ? "–" : format(value)));
    }));
  }
}

/** Adds the charts to `parent`, and returns a function that gives them their samples. */
export function makeCharts(parent) {
  const charts = kinds.map(kind => new Chart(kind, parent));
  return samples => charts.forEach(chart => chart.show(samples));
}
