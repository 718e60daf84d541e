// Precision against coverage: how right the labels are, if only the surest share of the rows is accepted.

import { counted, el, percent, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [320, 180];
const [LEFT, RIGHT, TOP, BOTTOM] = [40, WIDTH - 16, 8, HEIGHT - 36];
const LEAST_JUDGED = 10; // gold rows, below which a precision says next to nothing

export function curvePlot(curve, { exclusive }) {
  const points = curve.filter(({ judged }) => judged >= LEAST_JUDGED);
  if (points.length < 2) return null;
  const least = Math.min(...points.map(({ lower }) => lower)), step = [0.05, 0.1, 0.25].find((size) => 1 - least <= 5 * size);
  const floor = Math.floor(least / step) * step;
  const x = (coverage) => LEFT + coverage * (RIGHT - LEFT), y = (share) => TOP + ((1 - share) / (1 - floor)) * (BOTTOM - TOP);
  const path = (some, name) => some.map((point) => `${x(point.coverage)},${y(point[name])}`).join(" ");
  const levels = Array.from({ length: Math.round((1 - floor) / step) + 1 }, (_, at) => 1 - at * step);
  const dot = svg("circle", { r: 4 }), reading = el("p.note", { role: "status" });

  function read({ coverage, precision, lower, judged, threshold }) {
    dot.setAttribute("cx", x(coverage));
    dot.setAttribute("cy", y(precision));
    reading.textContent = `The surest ${percent(coverage)} of the rows (probability ${threshold.toFixed(3)} or more) are `
      + `${percent(precision)} ${exclusive ? "right" : "wholly right"} on ${counted(judged, "gold row")}, and likely at least ${percent(lower)}.`;
  }

  const plot = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Precision against coverage" },
    levels.map((level) => [
      svg("line", { x1: LEFT, x2: RIGHT, y1: y(level), y2: y(level) }),
      svg("text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, `${Math.round(100 * level)}%`),
    ]),
    [0, 0.25, 0.5, 0.75, 1].map((share) => svg("text", { x: x(share), y: BOTTOM + 16, "text-anchor": "middle" }, percent(share))),
    svg("text", { x: x(0.5), y: HEIGHT - 3, "text-anchor": "middle" }, "Share of the rows accepted, surest first"),
    svg("polygon", { points: `${path(points, "precision")} ${path(points.toReversed(), "lower")}` }),
    svg("polyline", { points: path(points, "precision") }), dot);
  const nearest = (coverage) => points.reduce((a, b) => (Math.abs(b.coverage - coverage) < Math.abs(a.coverage - coverage) ? b : a));
  plot.onpointermove = plot.onpointerdown = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    read(nearest((((clientX - left) / width) * WIDTH - LEFT) / (RIGHT - LEFT)));
  };
  read(nearest(0.5));
  return el("figure.curve", {}, el("h3", {}, "Precision against coverage"), plot, reading,
    el("p.note", {}, "The shade reaches down to a 90% bound for each point by itself. For a promise, use ", el("code", {}, "weaklabel label --precision"), "."));
}
