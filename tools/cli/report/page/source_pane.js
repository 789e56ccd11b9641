// The lines of Python that were traced, each with the cost of the steps that are charged to it.

function sourcePane() {
  const lines = sourceRows.filter((row) => row.kind === "line");
  const largest = most(lines, (line) => line.cost);
  const textOfLine = (line) => [placeOf(line), line.text, ...line.nodes.map(textOfNode)].join(" ");

  function fill(row, item) {
    if (item.kind === "file") {
      row.classList.add("file");
      row.title = item.name;
      row.append(
        tailCell("grow", item.name),
        span("number", item.cost ? cost.text(item.cost) : ""),
      );
      return;
    }
    row.classList.toggle("context", item.nodes.length === 0);
    row.classList.toggle("gap", item.followsGap);
    row.title = `${placeOf(item)}\n${item.text?.trim() ?? ""}`;
    const operations = () => [...new Set(item.nodes.map((node) => node.operation))].join(", ");
    const text =
      item.text === undefined
        ? span("grow faint", operations())
        : span("grow code", narrowed(item.text));
    row.append(span("index", item.number), text);
    if (item.cost !== undefined) row.append(barCell(cost.text(item.cost), item.cost / largest));
  }

  /** Halves the indentation, since the pane is narrow. */
  const narrowed = (text) => text.replace(/^ +/, (spaces) => spaces.slice(spaces.length >> 1));

  const fileInSight = tailCell("grow", "");
  return linkedPane({
    id: "source",
    title: "Source",
    noun: "line",
    columns: [span("index", "line"), fileInSight, span("number", cost.label)],
    whenEmpty: lines.length > 0 ? undefined : "The bundle names no source lines.",
    firstLinkOf: (step) => step.chiefNode?.sourceLine,
    onDraw: (item) => (fileInSight.firstChild.textContent = (item?.file ?? item)?.name ?? ""),
    itemsNow: () => sourceRows,
    isMatch: (row) => row.kind === "line" && matches(row, textOfLine),
    fill,
  });
}
