"use strict";
// Text only ever enters the page as text nodes.
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];

// By row and column of the grid, a list of [type, kind, verdicts, bound used].
const types = JSON.parse(byId("types").textContent);
const rows = all("#grid tbody tr");
const columns = all("#grid thead th").slice(1).map((heading) => heading.textContent);
const findings = all(".finding").map((element) => ({
  element,
  row: Number(element.dataset.row),
  text: [...element.querySelectorAll("summary, dd")].map((part) => part.textContent).join(" ").toLowerCase(),
}));
const rowTexts = rows.map((row, index) =>
  [row.cells[0].textContent, ...new Set(types[index].flat(2))].join(" ").toLowerCase());

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function typeRow([type, kind, verdicts, used]) {
  const bound = make("td", "", used);
  if (used) {
    bound.prepend(Object.assign(make("meter", ""), { max: 100, value: parseFloat(used) || 0 }));
  }
  return make("tr", "", make("td", "", make("span", `mark ${kind}`, type)), make("td", "", verdicts), bound);
}

function openCell(cell) {
  const row = rows.indexOf(cell.parentElement);
  const column = cell.cellIndex - 1;
  const command = `[data-column="${column}"]`;
  const own = findings.filter((finding) => finding.row === row && finding.element.querySelector(command));
  const worstFirst = ([, kind]) => ["new", "known", "inconclusive", "pass", "skip"].indexOf(kind);
  const ownTypes = types[row][column].sort((a, b) => worstFirst(a) - worstFirst(b));
  byId("cell-title").textContent = `${rows[row].cells[0].textContent} on ${columns[column]}`;
  byId("cell-types").replaceChildren(...ownTypes.map(typeRow));
  byId("cell-findings").replaceChildren(...own.map(({ element }, index) =>
    Object.assign(element.cloneNode(true), { hidden: false, open: index === 0 })));
  // A finding has a command for each variant that shares it. Show this variant's.
  for (const code of all("#cell-findings code")) code.hidden = !code.matches(command);
  document.querySelector("dialog").showModal();
}

async function copy(button) {
  const command = button.parentElement.querySelector("code:not([hidden])");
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

function applyFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const matches = (text) => words.every((word) => text.includes(word));
  const rowsFound = new Set();
  for (const finding of findings) {
    finding.element.hidden = !matches(finding.text);
    if (!finding.element.hidden) rowsFound.add(finding.row);
  }
  rows.forEach((row, index) => {
    const wanted = !byId("only-findings").checked || row.querySelector(".new, .known");
    row.hidden = !(wanted && (rowsFound.has(index) || matches(rowTexts[index])));
  });
  const shown = (elements) => `${elements.filter((element) => !element.hidden).length} of ${elements.length}`;
  byId("shown").textContent = `${shown(rows)} ops, ${shown(findings.map(({ element }) => element))} findings`;
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("#grid button")) openCell(target.parentElement);
  if (target.matches(".copy")) copy(target);
});
byId("controls").addEventListener("input", applyFilter);
byId("controls").hidden = rows.length === 0;
applyFilter();
