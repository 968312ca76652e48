// Sets up the page: the explorer of variables, the table searches and the figures.
"use strict";

const MAX_LISTED = 400;
const MAX_AT_ONCE = 50;

const byId = (id) => document.getElementById(id);
const readData = (holder) => JSON.parse(holder.querySelector("script").textContent);
const formatCount = (count) => count.toLocaleString("en");

// Return a test that a text has every word of the query. As in Python, only * is special.
function makeMatcher(query) {
  const words = query.toLowerCase().split(/\s+/).map((word) => word.split("*"));
  const occurs = (text, pieces) => {
    let from = 0;
    return pieces.every((piece) => {
      const at = text.indexOf(piece, from);
      from = at + piece.length;
      return at >= 0;
    });
  };
  return (text) => words.every((pieces) => occurs(text.toLowerCase(), pieces));
}

function makeSearchable(input) {
  const rows = [...input.parentElement.querySelectorAll("tbody tr")];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" "));
  input.addEventListener("input", () => {
    const matches = makeMatcher(input.value);
    rows.forEach((row, k) => (row.hidden = !matches(texts[k])));
  });
}

function formatNumber(value) {
  if (value === null) return "";
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "inf");
  const rounded = Number(value.toPrecision(7));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e7);
  return isPlain ? String(rounded) : rounded.toExponential();
}

class Explorer {
  constructor({ variables, events }) {
    this.variables = variables;
    this.events = events;
    this.chosen = new Set();
    this.figure = new Figure(byId("chosen-plots"));
    this.listen();
    this.choose(variables.filter((variable) => variable.shown));
    this.list();
  }

  listen() {
    const on = (id, kind, action) => byId(id).addEventListener(kind, action);
    on("search", "input", () => this.list());
    on("search", "keydown", (event) => event.key === "Enter" && byId("plot-matches").click());
    on("plot-matches", "click", () => this.chooseOnly(this.matches));
    on("clear", "click", () => this.chooseOnly([]));
    on("reset", "click", () => this.figure.zoom(null));
    on("marks", "change", () => this.plot());
    on("logarithmic", "change", (event) => {
      this.figure.isLogarithmic = event.target.checked;
      this.figure.zoom(null);
    });
  }

  list() {
    const matches = makeMatcher(byId("search").value);
    this.matches = this.variables.filter((each) => matches(`${each.name} ${each.unit}`));
    const count = this.matches.length;
    const rows = this.matches.slice(0, MAX_LISTED).map((variable) => this.makeListRow(variable));
    if (count > MAX_LISTED) {
      const hidden = formatCount(count - MAX_LISTED);
      rows.push(makeElement("p", "message", `Search to reach ${hidden} more.`));
    }
    byId("variables").replaceChildren(...rows);
    byId("match-count").textContent = [count, this.variables.length].map(formatCount).join(" of ");
    byId("plot-matches").disabled = count === 0 || count > MAX_AT_ONCE;
    byId("plot-matches").title = `Plot only the matches, if there are at most ${MAX_AT_ONCE}`;
  }

  makeListRow(variable) {
    const box = Object.assign(makeElement("input"), { type: "checkbox", value: variable.name });
    box.checked = this.chosen.has(variable);
    box.addEventListener("change", () => {
      if (!box.checked) this.chosen.delete(variable);
      this.choose(box.checked ? [variable] : []);
    });
    const row = makeElement("label");
    row.append(box, ...["name", "unit"].map((key) => makeElement("span", key, variable[key])));
    return row;
  }

  chooseOnly(variables) {
    this.chosen.clear();
    this.choose(variables);
    this.list();
  }

  // A curve keeps its colour while others come and go.
  choose(variables) {
    for (const variable of variables) {
      const uses = COLOURS.map((c) => [...this.chosen].filter((v) => v.colour === c).length);
      variable.colour = COLOURS[uses.indexOf(Math.min(...uses))];
      this.chosen.add(variable);
    }
    this.plot();
  }

  plot() {
    const chosen = [...this.chosen];
    const panels = [...new Set(chosen.map((variable) => variable.unit))].map((unit, k) => {
      const curves = chosen.filter((variable) => variable.unit === unit);
      const events = k === 0 && byId("marks").checked ? this.events : [];
      return { label: curves.length === 1 ? curves[0].name : "", unit, curves, events };
    });
    this.figure.show(panels);
    byId("nothing-chosen").hidden = chosen.length > 0;
    byId("chosen-values").hidden = chosen.length === 0;
    byId("chosen-values").tBodies[0].replaceChildren(...chosen.map(makeValueRow));
  }
}

function makeValueRow(variable) {
  const { y } = readSamples(variable);
  const range = variable.range ?? findExtent(y).map((end) => (Number.isFinite(end) ? end : NaN));
  const name = makeElement("td", "path", variable.name);
  name.prepend(makeElement("span", "swatch"));
  name.firstChild.style.background = variable.colour;
  const note = describeFlaw(variable);
  const row = makeElement("tr", note ? "doubt" : "");
  const texts = [y[0], ...range, y.at(-1)].map(formatNumber);
  const values = texts.map((text) => makeElement("td", "number", text));
  row.append(name, ...values, makeElement("td", "text", variable.unit));
  if (note) row.append(makeElement("td", "text", note));
  return row;
}

function describeFlaw(variable) {
  if (variable.gaps) return `NaN or infinite, and not drawn: ${formatCount(variable.gaps)}`;
  return variable.missesPeaks ? "The curve misses a peak between its output times" : "";
}

document.querySelectorAll(".table > input").forEach(makeSearchable);
for (const drawing of document.querySelectorAll(".drawing")) {
  drawing.addEventListener("click", () => drawing.classList.toggle("enlarged"));
}
for (const holder of document.querySelectorAll(".explorer")) new Explorer(readData(holder));
for (const holder of document.querySelectorAll(".figure")) {
  new Figure(holder).show(readData(holder));
}
