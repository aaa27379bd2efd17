"use strict";
// What the parts of the page share. Text only ever enters it as text nodes.
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const data = JSON.parse(byId("data").textContent);
const text = (position) => data.texts[position];

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const make = (tag, className, ...children) => filled(document.createElement(tag), { class: className }, children);
const draw = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

async function copy(button) {
  const command = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(command);
  try {
    await navigator.clipboard.writeText(command.textContent);
    button.textContent = "Copied";
  } catch {
    // A page served over plain HTTP has no clipboard, and the user copies the selection.
    button.textContent = "Selected";
  }
  setTimeout(() => { button.textContent = "Copy"; }, 1500);
}

// Each part applies the filter to itself, and gives its [shown, total, noun] counts.
const parts = [];

function applyFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matches = (content) => words.every((word) => content.toLowerCase().includes(word));
  const counts = parts.flatMap((part) => part(matches, byId("only-findings").checked));
  const phrases = counts.filter(([, total]) => total > 0).map(([shown, total, noun]) => `${shown} of ${total} ${noun}`);
  byId("shown").textContent = phrases.join(", ");
  byId("controls").hidden = phrases.length === 0;
}

function filterBenchmarks(matches, onlyFindings) {
  const rows = all(".benchmark");
  for (const row of rows) {
    const wanted = !onlyFindings || ["slower", "faster", "new"].includes(row.dataset.kind);
    const variant = row.closest("details").querySelector("h2").textContent;
    row.hidden = !(wanted && matches(`${variant} ${row.firstElementChild.title} ${row.textContent}`));
  }
  return [[rows.filter((row) => !row.hidden).length, rows.length, "benchmarks"]];
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  const link = target.closest(".counts a");
  if (link) document.querySelector(`${link.hash} > details`)?.setAttribute("open", "");
});
document.addEventListener("DOMContentLoaded", () => {
  if (data.grid) parts.push(startGrid(data.grid));
  parts.push(filterBenchmarks);
  if (data.series.length > 0) parts.push(filterTrends);
  byId("controls").addEventListener("input", applyFilter);
  applyFilter();
});
