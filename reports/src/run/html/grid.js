
// The grid of ops, and its dialog.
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
  const contents = findings.map(({ title, details }) => [...title, ...details.map(([, value]) => value)].map(text).join(" "));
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
    byId("cell-findings").replaceChildren(...own.map((finding, index) => findingElement(finding, index === 0, column)));
    document.querySelector("dialog").showModal();
  });

  return (matches, onlyFindings) => {
    matching = findings.filter((_, index) => matches(contents[index]));
    for (const list of all(".findings")) {
      listFindings(list, matching.filter((finding) => finding.list === Number(list.dataset.list)));
    }
    const rowsFound = new Set(matching.map(({ row }) => row));
    rows.forEach((row, index) => {
      const wanted = !onlyFindings || row.querySelector(".new, .known");
      row.hidden = !(wanted && (rowsFound.has(index) || matches(rowTexts[index])));
    });
    return [[rows.filter((row) => !row.hidden).length, rows.length, "ops"], [matching.length, findings.length, "findings"]];
  };
}
