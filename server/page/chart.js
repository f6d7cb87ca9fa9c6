// A line chart of the last two minutes.
import { element, setText } from "./dom.js";

const SPAN_SECONDS = 120;
// Readings that are further apart, as when the daemon was away or the tab asleep, are not joined.
const GAP_SECONDS = 3;
const PLOT_SIZE = 1000; // Of the view box, which is stretched to fit.

// A scale takes the greatest value, and gives three ticks from the top and a value's height from 0 to 1.
const linearTo = (top) => ({ ticks: [top, top / 2, 0], height: (value) => value / top });
export const unitScale = () => linearTo(1);
export const binaryScale = (greatest) => linearTo(2 ** Math.ceil(Math.log2(Math.max(greatest, 1024))));

export function decimalScale(greatest) {
  const power = 10 ** Math.floor(Math.log10(Math.max(greatest, 10)));
  return linearTo([1, 2, 3, 4, 6, 8, 10].find((factor) => factor * power >= greatest) * power);
}

// For delays, which lie orders of magnitude below their target when all is well.
export function logarithmicScale(greatest) {
  const decades = 4;
  const top = 10 ** Math.ceil(Math.log10(Math.max(greatest, 0.1)));
  return {
    ticks: [top, top / 10 ** (decades / 2), top / 10 ** decades],
    height: (value) => Math.max(0, 1 + Math.log10(value / top) / decades),
  };
}

function svgElement(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export class Chart {
  #options;
  #readings = [];
  #pointer = null; // How far across the plot it is, from 0 to 1.
  #source = element("span", "source");
  #ticks = [0, 1, 2].map(() => element("span"));
  #area = svgElement("path", { class: "area" });
  #cursor = svgElement("path", { class: "cursor" });
  #now = element("span");
  #lines;

  // `series` has each line's name under its class, which is `first`, `second` or `limit`.
  constructor(options) {
    this.#options = options;
    this.#lines = Object.entries(options.series).map(([kind, name]) => {
      const figure = element("b");
      return {
        kind,
        figure,
        path: svgElement("path", { class: kind }),
        key: element("span", kind, `${name} `, figure),
      };
    });

    const viewBox = `0 0 ${PLOT_SIZE} ${PLOT_SIZE}`;
    const plot = svgElement("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": true });
    const grid = [0, PLOT_SIZE / 2, PLOT_SIZE].map((y) => `M0 ${y}H${PLOT_SIZE}`).join("");
    plot.append(svgElement("path", { class: "grid", d: grid }), this.#area, this.#cursor);
    plot.append(...this.#lines.map(({ path }) => path));
    plot.onpointermove = (event) => {
      const { left, width } = plot.getBoundingClientRect();
      this.#point((event.clientX - left) / width);
    };
    plot.onpointerleave = () => this.#point(null);

    const ticks = element("div", "ticks", ...this.#ticks);
    const times = element("div", "times", element("span", "", "2 min ago"), this.#now);
    ticks.ariaHidden = times.ariaHidden = "true";
    const caption = element("figcaption", "", element("h2", "", options.title), this.#source);
    const legend = element("div", "legend", ...this.#lines.map(({ key }) => key));
    this.node = element("figure", "card padded", caption, legend, ticks, plot, times);
  }

  // `values` has a number or NaN for each class of line. `source` says where they come from, and is
  // `doubtful` if they are not measurements of the real thing.
  add(seconds, { source = "", doubtful = false, ...values }) {
    this.#readings = this.#readings.filter((reading) => reading.seconds >= seconds - SPAN_SECONDS);
    this.#readings.push({ seconds, ...values });
    setText(this.#source, source);
    this.#source.classList.toggle("doubtful", doubtful);

    const shown = this.#readings.flatMap((reading) => this.#lines.map(({ kind }) => reading[kind]));
    const scale = this.#options.scale(Math.max(0, ...shown.filter(Number.isFinite)));
    scale.ticks.forEach((value, index) => setText(this.#ticks[index], this.#options.format(value)));
    for (const { kind, path } of this.#lines) {
      const runs = this.#runs(kind, scale);
      // With "h0", a lone point shows as a dot.
      path.setAttribute("d", runs.map((run) => `M${run.join("L")}h0`).join(""));
      if (kind !== "first") continue;
      const areas = runs.map((run) => `M${run.join("L")}V${PLOT_SIZE}H${run[0][0]}Z`);
      this.#area.setAttribute("d", areas.join(""));
    }
    this.#point(this.#pointer);
  }

  #across(reading) {
    return 1 - (this.#readings.at(-1).seconds - reading.seconds) / SPAN_SECONDS;
  }

  // The points of each unbroken stretch of a line. It passes over readings that have no figure for it.
  #runs(kind, scale) {
    const runs = [];
    let last = -Infinity;
    for (const reading of this.#readings) {
      if (reading.seconds - last > GAP_SECONDS) runs.push([]);
      last = reading.seconds;
      if (!Number.isFinite(reading[kind])) continue;
      const point = [this.#across(reading), 1 - scale.height(reading[kind])];
      runs.at(-1).push(point.map((share) => Math.round(share * PLOT_SIZE)));
    }
    return runs.filter((run) => run.length > 0);
  }

  // The legend has the figures that are under the pointer, or else the latest that there are.
  #point(pointer) {
    this.#pointer = pointer;
    const pointed =
      pointer === null ? null : this.#readings.find((reading) => this.#across(reading) >= pointer);
    this.#cursor.setAttribute("d", pointed ? `M${this.#across(pointed) * PLOT_SIZE} 0V${PLOT_SIZE}` : "");
    setText(
      this.#now,
      pointed ? `figures of ${Math.round((1 - this.#across(pointed)) * SPAN_SECONDS)} s ago` : "now",
    );
    for (const { kind, figure } of this.#lines) {
      const value = (pointed ?? this.#readings.findLast((reading) => Number.isFinite(reading[kind])))?.[kind];
      setText(figure, Number.isFinite(value) ? this.#options.format(value) : "–");
    }
  }
}
