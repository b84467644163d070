"use strict";
// Every step is in the page already. This shows one at a time, and lights its part of the picture.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const steps = all("section"), tabs = all("nav button");
const MARKS = ["lit", "near", "done", "faded", "hidden"];
let current = 0, overview = false;

function show(wanted) {
  current = Math.max(0, Math.min(steps.length - 1, wanted));
  const step = steps[current];
  steps.forEach((other) => (other.hidden = other !== step));
  tabs.forEach((tab, i) => tab.setAttribute("aria-current", i === Number(step.dataset.section)));
  // A button that was really disabled would swallow the arrow keys while it has the focus.
  byId("back").setAttribute("aria-disabled", current === 0);
  byId("next").setAttribute("aria-disabled", current === steps.length - 1);
  byId("slider").value = current;
  byId("position").textContent = `${current + 1} / ${steps.length}`;
  byId("steps").scrollTop = 0;
  illuminate(JSON.parse(step.dataset.light));
  all("table", step).forEach(fit);
}

// Too wide a table gets smaller type. If it must scroll anyway, each row goes on one line.
function fit(table) {
  table.className = "";
  for (const remedy of ["tight", "wide"]) {
    if (table.offsetWidth > table.parentElement.clientWidth + 1) table.classList.add(remedy);
  }
}

function illuminate(light) {
  byId("figures").hidden = !light;
  if (!light) return;
  const figure = byId(light.figure);
  all("figure").forEach((other) => (other.hidden = other !== figure));
  all(".arrow").forEach((arrow) => arrow.remove());
  all("figure g").forEach((part) => part.classList.remove(...MARKS));
  for (const [id, mark] of Object.entries(light.marks)) {
    byId(id).classList.add(mark);
    byId(`${id}-label`)?.classList.add(mark);
  }
  for (const [mark, points] of light.arrows) addArrow(figure.querySelector("svg"), mark, points);
  for (const [id, bars] of Object.entries(light.bars)) setBars(byId(id), bars);
  const follow = !overview && figure.querySelector(".node.lit");
  aim(figure, follow ? all(".lit, .near", figure).map((part) => part.getBBox()) : []);
}

// A picture that is too large to read whole is shown close up, round the boxes given.
function aim(figure, wanted) {
  const svg = figure.querySelector("svg"), whole = figure.whole;
  const unit = parseFloat(getComputedStyle(figure).fontSize) / 14; // pixels per point, for legible labels
  const room = { width: figure.clientWidth / unit, height: figure.clientHeight / unit };
  const large = whole.width > 1.2 * room.width || whole.height > 1.2 * room.height;
  const boxes = large ? wanted : [];
  const span = (start, size) => {
    if (!boxes.length) return [0, whole[size]];
    const low = Math.min(...boxes.map((box) => box[start]));
    const high = Math.max(...boxes.map((box) => box[start] + box[size]));
    const length = Math.min(whole[size], Math.max(room[size], high - low + 100));
    return [Math.max(0, Math.min(whole[size] - length, (low + high - length) / 2)), length];
  };
  const [x, width] = span("x", "width"), [y, height] = span("y", "height");
  svg.setAttribute("viewBox", `${x} ${y} ${width} ${height}`);
  figure.classList.toggle("large", large);
  figure.classList.toggle("close", boxes.length > 0);
}

// A click goes from a close-up to the whole picture, or from the whole to the place clicked.
function zoom(figure, event) {
  overview = figure.classList.contains("close");
  const toPicture = figure.querySelector("svg").getScreenCTM().inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
  aim(figure, overview ? [] : [{ x, y, width: 0, height: 0 }]);
}

function addArrow(svg, mark, points) {
  const arrow = document.createElementNS(svg.namespaceURI, "polygon");
  arrow.setAttribute("class", `arrow ${mark}`);
  arrow.setAttribute("points", points);
  svg.append(arrow);
}

// A node ends with four elements for each state: its name, a track, the bar and the percentage.
function setBars(node, bars) {
  const parts = [...node.children].slice(-4 * bars.length);
  bars.forEach(([length, text], i) => {
    parts[4 * i + 2].setAttribute("width", length);
    parts[4 * i + 3].textContent = text;
  });
}

document.addEventListener("keydown", (event) => {
  const targets = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: steps.length - 1 };
  if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(targets[event.key]);
});
byId("back").onclick = () => show(current - 1);
byId("next").onclick = () => show(current + 1);
byId("slider").max = steps.length - 1;
byId("slider").oninput = (event) => show(Number(event.target.value));
tabs.forEach((tab, i) => {
  tab.onclick = () => show(steps.findIndex((step) => Number(step.dataset.section) === i));
});
for (const figure of all("figure")) {
  const { width, height } = figure.querySelector("svg").viewBox.baseVal;
  figure.whole = { width, height };
  figure.style.setProperty("--width", `${width / 7}em`); // a small graph grows, but only so far
  figure.onclick = (event) => zoom(figure, event);
}
const showLinked = () => show((parseInt(location.hash.slice(1), 10) || 1) - 1);
window.onresize = () => show(current);
window.onhashchange = showLinked;
document.body.classList.add("stepping");
showLinked();
