
const PLOT = { width: 900, height: 280, left: 76, right: 16, top: 12, bottom: 34 };
const SKIPS_LISTED = 200;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

function kernelTime(seconds) {
  const [scale, unit] = seconds < 1e-3 ? [1e6, "µs"] : seconds < 1 ? [1e3, "ms"] : [1, "s"];
  return `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

/** The last search for each tuned name and device: a plot for each size, and what was skipped. */
const tuning = {
  show() {
    const found = report.tuning.map((outcome) => this.section(outcome));
    fill(byId("tuning"), found, !found.length && make("p", { className: "empty" }, "Nothing was tuned in this build folder"));
  },

  section(outcome) {
    const skipped = outcome.tried.filter((each) => each.skipped);
    const reasons = skipped.slice(0, SKIPS_LISTED).map((each) => ["warning", `${each.name} ${each.skipped}`]);
    return make(
      "section", {},
      make("h2", {}, `${outcome.name} on ${outcome.device} `, faint(`tried ${outcome.tried.length} of ${outcome.candidates}`)),
      outcome.finals.map((final, index) => [this.verdict(outcome, final), this.plot(outcome, final, index)]),
      skipped.length > 0 && make("details", {}, make("summary", {}, `${skipped.length} skipped`), messages(reasons)),
    );
  },

  verdict(outcome, final) {
    const usual = final.times[outcome.default], best = final.times[final.winner];
    return make(
      "p", {}, final.size > 0 && `At size ${final.size.toLocaleString("en")}, `, make("b", {}, final.winner),
      ` wins with ${kernelTime(best)}`, usual && `, ${(usual / best).toFixed(2)} times as fast as the default`,
    );
  },

  /** Each candidate's time, on a logarithmic scale, in the order in which they were tried. */
  plot(outcome, final, index) {
    const points = outcome.tried.map((each, order) => ({ ...each, order, time: each.seconds[index] })).filter((each) => each.time);
    const most = largest(points.map((each) => each.time)) * 1.1;
    const least = points.reduce((low, each) => Math.min(low, each.time), Infinity) / 1.1;
    const [left, right, bottom] = [PLOT.left, PLOT.width - PLOT.right, PLOT.height - PLOT.bottom];
    const x = (order) => left + ((right - left) * (order + 0.5)) / outcome.tried.length;
    const y = (time) => bottom - ((bottom - PLOT.top) * Math.log(time / least)) / Math.log(most / least);
    const ticks = [0, 1, 2, 3, 4].map((step) => least * (most / least) ** (step / 4)).map((time) => [
      shape("line", { x1: left, x2: right, y1: y(time), y2: y(time) }),
      shape("text", { x: left - 8, y: y(time) + 4, "text-anchor": "end" }, kernelTime(time)),
    ]);
    let best = Infinity;
    const steps = points.map((each) => `H${x(each.order)}V${y((best = Math.min(best, each.time)))}`);
    const role = (each) => (each.name === final.winner ? "winner" : each.name === outcome.default ? "default" : "");
    const dots = points.toSorted((a, b) => Boolean(role(a)) - Boolean(role(b))).map((each) => shape(
      "circle", { cx: x(each.order), cy: y(each.time), r: role(each) ? 6 : 3, class: role(each) },
      shape("title", {}, `${each.name}: ${kernelTime(each.time)}`),
    ));
    const legend = "Candidates in the order tried. The line is the best so far, the default is orange, and the winner green.";
    return shape(
      "svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": legend }, ticks,
      shape("path", { d: `M${x(points[0].order)} ${y(points[0].time)}${steps.join("")}H${right}` }), dots,
      shape("text", { x: left, y: PLOT.height - 10 }, legend),
    );
  },
};
