
// The grid of ops, its dialog, and the findings.
const MOST_LISTED = 200;

// Where in the output the wrong elements are. Each kind of cell has a shape as well as a colour.
function errorMap([[across, ...rest], positions]) {
  const rows = positions.map(text);
  const width = rows[0].length;
  const cells = (kinds, shape) => rows.flatMap((row, y) =>
    [...row].map((cell, x) => (kinds.includes(cell) ? `M${x} ${y}${shape}` : ""))).join("");
  const square = "m.06 .06h.88v.88h-.88z";
  const size = Math.min(28, Math.floor(512 / width), Math.floor(240 / rows.length));
  const picture = draw("svg",
    { viewBox: `0 0 ${width} ${rows.length}`, width: size * width, role: "img", "aria-label": "Where the output is wrong" },
    draw("path", { class: "right", d: cells(".+", square) }),
    draw("path", { class: "wrong", d: cells("#X", square) + cells("+", "m.3 .3h.4v.4h-.4z") }),
    draw("path", { class: "worst", d: cells("X", "m.25 .25l.5 .5m0 -.5l-.5 .5") }));
  const key = "A filled cell is wrong, a dotted one partly so, and the cross is the worst element.";
  const axes = `Across: ${across} along dimension 0. Down: ${rest.join(" \u00d7 ")} rows, in memory order.`;
  return make("figure", "map", picture, make("figcaption", "quiet", `${axes} ${key}`));
}

// A finding has a command for each variant that shares it. `column` chooses one.
function findingElement(finding, open, column) {
  const [, command] = finding.replays.find(([own]) => own === column) ?? finding.replays[0];
  const facts = finding.details.flatMap(([label, value]) => [make("dt", "", text(label)), make("dd", "", text(value))]);
  const element = make("details", "finding",
    make("summary", "", make("span", `mark ${finding.known ? "known" : "new"}`), " ", text(finding.title),
      " ", make("span", "quiet hint", text(finding.case))),
    make("dl", "", ...facts),
    finding.map ? errorMap(finding.map) : "",
    make("div", "replay", make("code", "", command.map(text).join("")), make("button", "copy", "Copy")));
  return Object.assign(element, { open });
}

function listFindings(list, findings, opened, column) {
  const listed = findings.slice(0, MOST_LISTED).map((finding, index) => findingElement(finding, index < opened, column));
  const more = findings.length - listed.length;
  list?.replaceChildren(...listed, more > 0 ? make("p", "quiet", `${more} more: use the filter to reach them.`) : "");
}

function typeRow([type, kind, verdicts, used]) {
  const bound = make("td", "", used);
  if (used) {
    bound.prepend(Object.assign(make("meter", ""), { max: 100, value: parseFloat(used) || 0 }));
  }
  return make("tr", "", make("td", "", make("span", `mark ${kind}`, type)), make("td", "", verdicts), bound);
}

function startGrid({ types, findings }) {
  const rows = all("#grid tbody tr");
  const columns = all("#grid thead th").slice(1).map((heading) => heading.textContent);
  const rowTexts = rows.map((row, index) =>
    [row.cells[0].textContent, ...[...new Set(types[index].flat(2))].map(text)].join(" "));
  const contents = findings.map(({ title, details }) => [title, ...details.map(([, value]) => value)].map(text).join(" "));
  let matching = findings;

  byId("grid")?.addEventListener("click", ({ target }) => {
    if (!target.matches("button")) return;
    const row = rows.indexOf(target.closest("tr"));
    const column = target.parentElement.cellIndex - 1;
    const inCell = (finding) => finding.row === row && finding.replays.some(([own]) => own === column);
    // A row may be shown for its name or its types, and then none of its findings is held back.
    const own = matching.some(inCell) ? matching.filter(inCell) : findings.filter(inCell);
    const worstFirst = ([, kind]) => ["new", "known", "inconclusive", "pass", "skip"].indexOf(kind);
    const ownTypes = types[row][column].map((cells) => cells.map(text)).sort((a, b) => worstFirst(a) - worstFirst(b));
    byId("cell-title").textContent = `${rows[row].cells[0].textContent} on ${columns[column]}`;
    byId("cell-types").replaceChildren(...ownTypes.map(typeRow));
    listFindings(byId("cell-findings"), own, 1, column);
    document.querySelector("dialog").showModal();
  });

  return (matches, onlyFindings) => {
    matching = findings.filter((_, index) => matches(contents[index]));
    listFindings(byId("new-findings"), matching.filter(({ known }) => !known), 3);
    listFindings(byId("known-findings"), matching.filter(({ known }) => known), 0);
    const rowsFound = new Set(matching.map(({ row }) => row));
    rows.forEach((row, index) => {
      const wanted = !onlyFindings || row.querySelector(".new, .known");
      row.hidden = !(wanted && (rowsFound.has(index) || matches(rowTexts[index])));
    });
    return [[rows.filter((row) => !row.hidden).length, rows.length, "ops"], [matching.length, findings.length, "findings"]];
  };
}
