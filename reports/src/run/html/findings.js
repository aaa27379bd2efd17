
// The lists of findings. They come sorted, with the findings of one cause together.
const MOST_LISTED = 200;
// By the number of a finding's list.
const MARKS = ["new", "new", "new", "known", "pass", "known"];

// Where in the output the wrong elements are. Each kind of cell has a shape as well as a colour.
function errorMap([[across, ...rest], positions]) {
  const rows = positions.map(text);
  const width = rows[0].length;
  const cells = (kinds, shape) => rows.flatMap((row, y) =>
    [...row].map((cell, x) => (kinds.includes(cell) ? `M${x} ${y}${shape}` : ""))).join("");
  const square = "m.06 .06h.88v.88h-.88z";
  const size = Math.min(20, Math.floor(512 / width), Math.floor(240 / rows.length));
  const picture = draw("svg",
    { viewBox: `0 0 ${width} ${rows.length}`, width: size * width, role: "img", "aria-label": "Where the output is wrong" },
    draw("path", { class: "right", d: cells(".+", square) }),
    draw("path", { class: "wrong", d: cells("#X", square) + cells("+", "m.3 .3h.4v.4h-.4z") }),
    draw("path", { class: "worst", d: cells("X", "m.25 .5a.25 .25 0 0 0 .5 0a.25 .25 0 0 0 -.5 0") }));
  const key = "A filled cell is wrong, a dotted one partly so, and the ring is the worst element.";
  const axes = `Across: ${across} along dimension 0. Down: ${rest.join(" \u00d7 ")} rows, in memory order.`;
  return make("figure", "map", picture, make("figcaption", "quiet", `${axes} ${key}`));
}

const verdictMark = ({ list, title }) => make("span", `mark ${MARKS[list]}`, text(title[0]).replaceAll("_", " "));

// Its contents are made when it is first opened, so that a long list costs little.
function folded(className, summary, contents, open) {
  const element = make("details", className, make("summary", "", ...summary));
  const fill = () => element.children.length > 1 || element.append(...contents());
  element.addEventListener("toggle", fill);
  if (open) fill();
  return Object.assign(element, { open });
}

// A finding has a command for each variant that shares it. `column` chooses one.
function findingElement(finding, open, column) {
  const [, op, keys, extent] = finding.title.map(text);
  const command = (finding.replays.find(([own]) => own === column) ?? finding.replays[0])[1].map(text).join("");
  const summary = [verdictMark(finding), " ", make("b", "", op), " ", make("span", "keys", keys), " ", make("span", "quiet", extent)];
  return folded("finding", summary, () => [
    make("dl", "", ...finding.details.flatMap(([label, value]) => [make("dt", "", text(label)), make("dd", "", text(value))])),
    finding.map ? errorMap(finding.map) : "",
    command && make("div", "replay", make("code", "", command), make("button", "copy", "Copy")),
  ], open);
}

function causeElement(findings) {
  if (findings.length === 1) return findingElement(findings[0], false);
  const [heading, ops] = [text(findings[0].cause[1]), [...new Set(findings.map(({ title }) => text(title[1])))]];
  const more = ops.length > 3 ? ` and ${ops.length - 3} more` : "";
  const where = ops.length === 1 && heading.startsWith(ops[0]) ? "" : ` in ${ops.slice(0, 3).join(", ")}${more}`;
  const summary = [verdictMark(findings[0]), " ", make("b", heading.length > 40 ? "long" : "", heading), " ", make("span", "quiet", `${findings.length} findings${where}`)];
  return folded("cause", summary, () => findings.map((finding) => findingElement(finding, false)), false);
}

function listFindings(list, findings) {
  const causes = new Map();
  for (const finding of findings) {
    const key = finding.cause.join();
    (causes.get(key) ?? causes.set(key, []).get(key)).push(finding);
  }
  const shown = [...causes.values()].slice(0, MOST_LISTED);
  const rows = shown.flatMap((own, index) => {
    const nearness = own[0].cause[0];
    const isFirst = text(nearness) && nearness !== shown[index - 1]?.[0].cause[0];
    return [isFirst ? make("h3", "", text(nearness)) : "", causeElement(own)];
  });
  const more = findings.length - shown.flat().length;
  list.replaceChildren(...rows, more > 0 ? make("p", "quiet", `${more} more: use the filter to reach them.`) : "");
}
