
const LANE_HEIGHT = 34;
const AXIS_HEIGHT = 24;
const LONGEST_LISTED = 20;
const COLOURS = new Map(Object.entries({
  materialize: "#7fb2f0", configure: "#7fd0b8", translate: "#f3b562",
  link: "#c6a2ea", serialize: "#ee94a6", dump: "#8a93a366", other: "#aab3c0",
}));

/** A lane for each worker, on a canvas, since a build has thousands of tasks. */
const timeline = {
  canvas: document.querySelector("canvas"),
  bars: [],
  end: 1,
  from: 0,
  length: 1,

  start() {
    fill(byId("builds"), report.timelines.map(({ began, bars }) =>
      make("option", {}, `Build of ${new Date(began * 1000).toLocaleString()}: ${counted(bars.length, "task")}`)));
    byId("builds").hidden = !report.timelines.length;
    byId("builds").addEventListener("change", () => adjust({ build: `${byId("builds").selectedIndex || ""}` }));
    fill(byId("legend"), [...COLOURS].map(([stage, colour]) =>
      make("span", {}, make("i", { style: `background: ${colour}` }), stage)));
    new ResizeObserver(() => this.draw()).observe(byId("timeline"));
    this.listen();
  },

  load(build) {
    this.build = byId("builds").selectedIndex = build;
    this.bars = (report.timelines[build]?.bars ?? []).map(([task, lane, start, seconds]) => {
      const [, stage, subject] = task.match(/([^:]*):(.*)/s), target = subject.split("/")[2] ?? "";
      const variant = variants.get(subject), isVariant = variant && stage in variant.times;
      const opens = isVariant ? { view: "variants", variant: subject } : buckets.has(subject) && { view: "buckets", bucket: subject };
      const text = `${task.toLowerCase()} ${variant?.text ?? ""}`, colour = COLOURS.get(stage) ?? COLOURS.get("other");
      return { task, stage, lane, start, seconds, opens, text, target, requires: variant?.requires, colour };
    });
    this.from = 0;
    this.length = this.end = largest(this.bars.map((bar) => bar.start + bar.seconds)) || 1;
  },

  listen() {
    let dragged = 0;
    const timeAt = (event) => this.from + (this.length * event.offsetX) / this.canvas.clientWidth;
    const barAt = (event) => {
      const lane = Math.floor((event.offsetY - AXIS_HEIGHT) / LANE_HEIGHT), time = timeAt(event);
      return this.bars.find((bar) => bar.lane === lane && bar.start <= time && time <= bar.start + bar.seconds);
    };
    this.canvas.onwheel = (event) => {
      event.preventDefault();
      const length = Math.min(this.end, Math.max(1e-3, this.length * 1.003 ** event.deltaY));
      this.look(timeAt(event) - (length * event.offsetX) / this.canvas.clientWidth, length);
    };
    this.canvas.onpointerdown = () => { dragged = 0; };
    this.canvas.onpointermove = (event) => {
      if (event.buttons) {
        dragged += Math.abs(event.movementX);
        this.look(this.from - (this.length * event.movementX) / this.canvas.clientWidth, this.length);
      }
      const bar = barAt(event);
      byId("pointed").textContent = bar ? `${bar.task}: ${duration(bar.seconds)}, from ${duration(bar.start)}` : "";
    };
    this.canvas.onclick = (event) => {
      if (dragged < 4 && barAt(event)?.opens) go(barAt(event).opens);
    };
  },

  look(from, length) {
    this.from = Math.max(0, Math.min(from, this.end - length));
    this.length = length;
    this.draw();
  },

  show() {
    const matches = matcher(), build = report.timelines[Number(state.build)] ? Number(state.build) : 0;
    if (build !== this.build) this.load(build);
    for (const bar of this.bars) bar.matched = matches(bar);
    const longest = this.bars.filter((bar) => bar.matched && bar.stage !== "dump").sort((a, b) => b.seconds - a.seconds);
    fill(
      byId("longest"),
      make("h3", {}, this.bars.length ? "Longest tasks" : "No task has a time"),
      longest.slice(0, LONGEST_LISTED).map(({ task, seconds, opens }) =>
        [make("span", {}, duration(seconds)), make("div", {}, opens ? link(opens, task) : task)]),
    );
    this.draw();
  },

  draw() {
    const height = AXIS_HEIGHT + LANE_HEIGHT * (1 + largest(this.bars.map((bar) => bar.lane)));
    this.canvas.style.height = `${height}px`;
    const width = this.canvas.clientWidth, scale = width / this.length;
    if (!width) return;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";

    const decade = 10 ** Math.floor(Math.log10(this.length / Math.max(3, width / 80)));
    const tick = decade * [1, 2, 5, 10].find((factor) => this.length / (decade * factor) <= Math.max(3, width / 80));
    const digits = Math.max(0, -Math.floor(Math.log10(tick)));
    pen.fillStyle = "#808a99";
    for (let n = Math.ceil(this.from / tick); n * tick < this.from + this.length; n++) {
      const x = Math.round((n * tick - this.from) * scale);
      pen.fillRect(x, 4, 1, AXIS_HEIGHT - 6);
      pen.fillText(`${(n * tick).toFixed(digits)} s`, x + 4, 14);
    }

    for (const bar of this.bars) {
      const left = Math.max(0, (bar.start - this.from) * scale);
      const extent = Math.min(width, (bar.start + bar.seconds - this.from) * scale) - left;
      if (extent < 0) continue;
      const top = AXIS_HEIGHT + bar.lane * LANE_HEIGHT;
      pen.globalAlpha = bar.matched ? 1 : 0.15;
      pen.fillStyle = bar.colour;
      pen.fillRect(left, top, extent > 4 ? extent - 1 : extent, LANE_HEIGHT - 4);
      if (extent > 50) {
        const label = bar.task.slice(bar.task.indexOf("/") + 1);
        pen.fillStyle = "#1c2330";
        pen.fillText(label.slice(0, (extent - 8) / 7), left + 4, top + LANE_HEIGHT / 2 + 2);
      }
    }
  },
};
