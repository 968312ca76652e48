// Draws panels over one shared time axis with plotly.
"use strict";

// Okabe and Ito's palette, which is safe for colour-blind readers, and three more colours.
const COLOURS = [
  "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00",
  "#56b4e9", "#333333", "#7a4fb5", "#8c6d31", "#8a9a00",
];
const FAINT = "#5d6878";
const MAX_DOTS = 3000;
const MAX_TRIANGLES = 50; // of one source; more would merge into a bar
const TIME_TITLE = escapeText(`time [${document.body.dataset.timeUnit}]`);
const PLOT_OPTIONS = {
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  typesetMath: false,
  doubleClick: "autosize",
  modeBarButtons: [["zoom2d", "pan2d", "zoomOut2d", "autoScale2d", "toImage"]],
  toImageButtonOptions: { filename: "plot", scale: 2 },
};

const packedArrays = JSON.parse(document.getElementById("arrays").textContent);

// Decode an array of little-endian doubles. A constant array is stored as one number.
function decodeArray(index, count) {
  const text = atob(packedArrays[index]);
  const bytes = new DataView(new ArrayBuffer(text.length));
  for (let k = 0; k < text.length; k++) bytes.setUint8(k, text.charCodeAt(k));
  const stride = text.length > 8 ? 8 : 0;
  return Array.from({ length: count }, (_, k) => bytes.getFloat64(stride * k, true));
}

function readSamples(curve) {
  curve.samples ??= { t: decodeArray(curve.t, curve.count), y: decodeArray(curve.y, curve.count) };
  return curve.samples;
}

// Return the lowest and highest finite value, or [Infinity, -Infinity] if there is none.
function findExtent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return [low, high];
}

// plotly reads tags, entities, %{templates} and $formulas$ in every text.
function escapeText(text) {
  return text.replace(/[&<>%$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

function chooseStyle(curve, colour) {
  const hasRoomForDots = curve.count <= MAX_DOTS;
  if (curve.style === "samples" || curve.style === "residuals") {
    const color = curve.style === "samples" ? "#98a1ae" : COLOURS[1];
    const mode = hasRoomForDots ? "markers" : "lines";
    return { mode, marker: { color, size: 4 }, line: { color, width: 1 } };
  }
  if (curve.style === "wide") {
    return { mode: "lines", opacity: 0.4, line: { color: colour, width: 6 } };
  }
  return {
    mode: curve.count <= 30 ? "lines+markers" : "lines",
    marker: { color: colour, size: 4 },
    line: { color: colour, width: 1.7 },
  };
}

function makeTraces(panel) {
  let next = 0;
  const traces = panel.curves.map((curve) => ({
    type: "scatter",
    name: escapeText(curve.name),
    x: readSamples(curve).t,
    y: readSamples(curve).y,
    hovertemplate: "%{y:.7~g}",
    ...chooseStyle(curve, curve.colour ?? COLOURS[curve.style === "samples" ? 0 : next++]),
  }));
  return [...traces, ...traces.flatMap(markLoneSamples), ...makeEventTraces(panel.events ?? [])];
}

// A line does not show a sample between two gaps, so such a sample gets a dot.
function markLoneSamples(trace) {
  const isFinite = (k) => Number.isFinite(trace.y[k]);
  const isLone = (_, k) => isFinite(k) && !isFinite(k - 1) && !isFinite(k + 1);
  if (trace.mode !== "lines" || !trace.y.some(isLone)) return [];
  const [x, y] = [trace.x.filter(isLone), trace.y.filter(isLone)];
  const marker = { color: trace.line.color, size: 4 };
  return [{ type: "scatter", mode: "markers", x, y, marker, hoverinfo: "skip", showlegend: false }];
}

// A frequent source, such as a sampler, gets thin ticks in a row above the marks of the others.
function makeEventTraces(events) {
  const counts = new Map();
  for (const [, source] of events) counts.set(source, (counts.get(source) ?? 0) + 1);
  const isFrequent = ([, source]) => counts.get(source) > MAX_TRIANGLES;
  const tick = { symbol: "line-ns-open", size: 4, color: "#aab3c0", line: { width: 1 } };
  const triangle = { symbol: "triangle-down", size: 7, color: FAINT };
  return [
    makeEventTrace(events.filter(isFrequent), 0.98, tick),
    makeEventTrace(events.filter((event) => !isFrequent(event)), 0.93, triangle),
  ].filter((trace) => trace.x.length);
}

function makeEventTrace(events, height, marker) {
  return {
    type: "scatter",
    name: "event",
    mode: "markers",
    x: events.map(([time]) => time),
    y: events.map(() => height),
    yaxis: "y2",
    text: events.map(([, source]) => escapeText(source)),
    hovertemplate: "%{text}",
    marker,
    showlegend: false,
  };
}

function formatTitle(panel) {
  const unit = panel.unit && panel.unit !== "1" ? `[${panel.unit}]` : "";
  const label = panel.label.length > 28 ? `…${panel.label.slice(-27)}` : panel.label;
  return escapeText(`${label} ${unit}`.trim());
}

function makeLimitBand(limit) {
  if (limit === undefined) return [];
  const band = { type: "rect", xref: "paper", x0: 0, x1: 1, y0: -limit, y1: limit };
  return [{ ...band, layer: "below", fillcolor: "rgba(0,158,115,0.13)", line: { width: 0 } }];
}

// Return the y range that shows the samples between two times and one more on either side.
// A result of null lets plotly choose.
function findValueRange(panel, [first, last]) {
  const seen = panel.curves.map(readSamples).flatMap(({ t, y }) =>
    findExtent(y.filter((_, k) => (t[k + 1] ?? t[k]) >= first && (t[k - 1] ?? t[k]) <= last)),
  );
  const [low, high] = findExtent(seen);
  const margin = 0.06 * (high - low);
  const above = panel.events?.length ? 3 * margin : margin; // the marks need room
  return margin > 1e-13 * Math.abs(high) ? [low - margin, high + above] : null;
}

class Figure {
  constructor(holder) {
    this.holder = holder;
    this.panels = [];
    this.plots = [];
    this.isLogarithmic = false;
    this.span = null; // the zoomed range of the time axis; in logarithms if the axis is logarithmic
    this.width = 0;
    this.revision = 0; // without a new revision, plotly forgets the ranges that it has found
    // This also draws a figure once its fold is opened.
    new ResizeObserver(() => {
      if (holder.clientWidth !== this.width) requestAnimationFrame(() => this.draw());
    }).observe(holder);
  }

  show(panels) {
    this.panels = panels;
    this.draw();
  }

  // `except` is the plot in which the reader has dragged a box, which keeps its own ranges.
  zoom(span, except) {
    this.span = span;
    this.draw(except);
  }

  draw(except) {
    this.width = this.holder.clientWidth;
    if (!this.width) return;
    for (const plot of this.plots.splice(this.panels.length)) {
      Plotly.purge(plot);
      plot.remove();
    }
    const span = this.span ?? this.findWholeSpan();
    this.panels.forEach((panel, k) => {
      const isNew = k === this.plots.length;
      if (isNew) this.plots.push(this.holder.appendChild(makeElement("div", "panel")));
      const plot = this.plots[k];
      if (plot === except) return;
      panel.traces ??= makeTraces(panel);
      Plotly.react(plot, panel.traces, this.makeLayout(panel, span), PLOT_OPTIONS);
      if (isNew) plot.on("plotly_relayout", (change) => this.followZoom(plot, change));
    });
  }

  // Apply the reader's zoom of one plot to the others.
  followZoom(plot, change) {
    const moves = (axis) => Object.keys(change).some((key) => key.startsWith(`${axis}.`));
    if (!moves("xaxis")) return;
    const { autorange, range } = plot.layout.xaxis;
    this.zoom(autorange ? null : [...range], !autorange && moves("yaxis") ? plot : undefined);
  }

  // Return one time range for all panels, whatever marks or gaps each one has.
  findWholeSpan() {
    const curves = this.panels.flatMap((panel) => panel.curves);
    const times = new Map(curves.map((curve) => [curve.t, readSamples(curve).t]));
    const drawn = (t) => (this.isLogarithmic ? t.filter((time) => time > 0) : t);
    const [first, last] = findExtent([...times.values()].flatMap((t) => findExtent(drawn(t))));
    if (!(first < last)) return null;
    return this.isLogarithmic ? [first, last].map(Math.log10) : [first, last];
  }

  makeLayout(panel, span) {
    const isLast = panel === this.panels.at(-1);
    const hasLegend = panel.curves.length > 1 && panel.curves.length <= 12;
    const zoomed = this.span?.map((end) => (this.isLogarithmic ? 10 ** end : end));
    const times = zoomed ?? (panel.events?.length ? [-Infinity, Infinity] : null);
    const setRange = (to) => (to ? { range: [...to], autorange: false } : { autorange: true });
    const axis = { gridcolor: "#e9ecf1", zerolinecolor: "#c4cbd6", linecolor: "#c4cbd6" };
    Object.assign(axis, { showline: true, exponentformat: "e", minexponent: 4 });
    const letters = panel.curves.reduce((sum, curve) => sum + curve.name.length + 8, 0);
    const top = 26 + (hasLegend ? 19 * Math.min(Math.floor((8 * letters) / this.width), 5) : 0);
    const bottom = isLast ? 44 : 24;
    const height = panel.low ? 110 : this.panels.length > 2 ? 150 : 250;
    return {
      datarevision: ++this.revision,
      width: this.width,
      height: top + height + bottom,
      margin: { l: this.width < 500 ? 60 : 88, r: 14, t: top, b: bottom },
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: FAINT },
      showlegend: hasLegend,
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", maxheight: top + 8 },
      modebar: { orientation: "v" },
      hovermode: panel.curves.length <= 12 ? "x unified" : "closest",
      hoverlabel: { namelength: -1 },
      shapes: makeLimitBand(panel.limit),
      xaxis: {
        ...axis,
        ...setRange(span),
        type: this.isLogarithmic ? "log" : "linear",
        title: { text: isLast ? TIME_TITLE : "", font: { size: 12 } },
        hoverformat: ".9~g",
        zeroline: false,
      },
      yaxis: {
        ...axis,
        ...setRange(times && findValueRange(panel, times)),
        type: "linear",
        title: { text: formatTitle(panel), font: { size: 12 }, standoff: 6 },
        automargin: true,
        layer: "below traces", // or the axis would hide a brief peak at the start
      },
      yaxis2: { overlaying: "y", range: [0, 1], fixedrange: true, visible: false },
    };
  }
}

function makeElement(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}
