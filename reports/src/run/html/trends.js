
// A chart for each benchmark of the chosen series. Values are thousandths of change from the base.
const PLOT = { left: 52, right: 354, top: 8, bottom: 98 };
const signed = (value) => `${value < 0 ? "-" : "+"}${Math.abs(value / 10).toFixed(1)}%`;

function trendChart({ name, case: wholeName, values, changes }, nights) {
  const points = values.flatMap((value, night) => (value === null ? [] : [[night, value]]));
  // A few bad nights must not flatten the rest, so they are drawn at the edge.
  const ordered = points.map(([, value]) => value).sort((a, b) => a - b);
  const spare = Math.floor(ordered.length / 30);
  const levels = [ordered[spare], ordered.at(-1 - spare), ...changes.flatMap(([, ...both]) => both)];
  const [low, high] = [Math.min(-20, ...levels) - 10, Math.max(20, ...levels) + 10];
  const x = (night) => (PLOT.left + (PLOT.right - PLOT.left) * night / (nights.length - 1)).toFixed(1);
  const y = (value) => (PLOT.bottom - (PLOT.bottom - PLOT.top) * Math.min(1, Math.max(0, (value - low) / (high - low)))).toFixed(1);
  const label = (content, left, top, anchor) => draw("text", { x: left, y: top, "text-anchor": anchor }, content);
  const steps = changes.map(([night, before, after], index) =>
    (index === 0 ? `M${x(0)} ${y(before)}` : "") + `H${x(night)}V${y(after)}`);

  const chart = draw("svg", { viewBox: "0 0 360 118", role: "img", "aria-label": `Trend of ${text(name)}` },
    draw("path", { class: "zero", d: `M${PLOT.left} ${y(0)}H${PLOT.right}` }),
    draw("path", { class: nights.length > 60 ? "nights" : "nights few", d: points.map(([night, value]) => `M${x(night)} ${y(value)}h0`).join("") }),
    draw("path", { class: "steps", d: changes.length > 0 ? `${steps.join("")}H${PLOT.right}` : "" }),
    ...changes.map(([night]) => draw("path", { class: "change", d: `M${x(night)} ${PLOT.top}V${PLOT.bottom}` })),
    label(signed(high), PLOT.left - 6, PLOT.top + 4, "end"),
    label(signed(low), PLOT.left - 6, PLOT.bottom + 4, "end"),
    label(text(nights[0][0]), PLOT.left, 115, "start"),
    label(text(nights.at(-1)[0]), PLOT.right, 115, "end"));

  const describe = (night) => nights[night].map(text).join(", ");
  chart.addEventListener("pointermove", ({ offsetX }) => {
    const at = offsetX * 360 / chart.clientWidth;
    const [night, value] = points.reduce((a, b) => (Math.abs(x(b[0]) - at) < Math.abs(x(a[0]) - at) ? b : a));
    chart.parentElement.title = `${signed(value)} on ${describe(night)}`;
  });
  const notes = changes.map(([night, before, after]) => {
    const step = signed(1000 * (after - before) / (1000 + before));
    return make("p", "", make("span", `mark ${after > before ? "slower" : "faster"}`, step), ` ${describe(night)}`);
  });
  return make("figure", "trend", Object.assign(make("figcaption", "", text(name)), { title: text(wholeName) }), chart, ...notes);
}

function filterTrends(matches, onlyChanges) {
  const choice = byId("series");
  if (choice.length === 0) {
    choice.append(...data.series.map(({ title }) => new Option(text(title))));
    choice.addEventListener("change", applyFilter);
  }
  const { title, lines, nights } = data.series[choice.selectedIndex];
  const shown = lines.filter((line) =>
    (!onlyChanges || line.changes.length > 0) && matches([title, line.name, line.case].map(text).join(" ")));
  const lastChange = ({ changes }) => changes.at(-1)?.[0] ?? -1;
  shown.sort((a, b) => lastChange(b) - lastChange(a));
  byId("trends").replaceChildren(...shown.map((line) => trendChart(line, nights)));
  return [[shown.length, lines.length, "trends"]];
}
