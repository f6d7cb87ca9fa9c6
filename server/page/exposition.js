// Reads the text of /metrics.

const SAMPLE = /^penstock_(\w+)(\{.*\})? (\S+)$/s;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

// One reading of all metrics, whose names are given without "penstock_". A figure that is absent is NaN.
export class Scrape {
  #families = new Map(); // By name, the value for each text of labels.

  constructor(text, seconds) {
    this.seconds = seconds;
    for (const line of text.split("\n")) {
      const [, name, labels = "", value] = SAMPLE.exec(line) ?? [];
      if (!name) continue;
      if (!this.#families.has(name)) this.#families.set(name, new Map());
      this.#families.get(name).set(labels, Number(value));
    }
  }

  // Each has `labels` and `value`. Given an earlier scrape, that is how much a counter has risen since.
  samples(name, earlier) {
    return Array.from(this.#families.get(name) ?? [], ([text, value]) => {
      const labels = Object.fromEntries(Array.from(text.matchAll(LABEL), (match) => match.slice(1)));
      const before = earlier?.#families.get(name)?.get(text) ?? 0;
      // A counter that has fallen has started again, with its daemon, table or job.
      return { labels, value: value < before ? value : value - before };
    });
  }

  value(name, matches = () => true) {
    return this.samples(name).find(({ labels }) => matches(labels))?.value ?? NaN;
  }

  label(name, key) {
    return this.samples(name)[0]?.labels[key];
  }

  // Summed over the counter's samples.
  increase(name, earlier) {
    return earlier ? this.samples(name, earlier).reduce((sum, { value }) => sum + value, 0) : NaN;
  }
}
