// All that is known of the selection, with links to its neighbours.

const MOST_LINKS = 12;

function detailsPane(controls) {
  const body = element("div", "body");
  const { root, status } = pane("details", "Selection", controls, body);

  function links(items, labelOf) {
    const distinct = [...new Set(items)].filter(Boolean);
    const made = distinct
      .slice(0, MOST_LINKS)
      .map((item) => button("link", labelOf(item), () => select(item)));
    return distinct.length > MOST_LINKS
      ? [...made, span("faint", `and ${count(distinct.length - MOST_LINKS)} more`)]
      : made;
  }
  const stepLinks = (items) => links(items, (step) => `#${step.id} ${step.operator}`);
  const nodeLinks = (items) => links(items, (node) => node.name);
  const lineLinks = (items) =>
    links(
      items.map((node) => node.sourceLine),
      shortPlaceOf,
    );

  /** The rows on what some steps cost together. */
  function costRows(items) {
    const timed = items.filter((step) => step.us !== undefined);
    const [us, flops, bytes] = ["us", "flops", "bytes"].map((key) =>
      sum(items, (step) => step[key]),
    );
    const rate = (amount, unit) =>
      timed.length === items.length && !isVirtual
        ? `, ${withPrefix((1e6 * amount) / us, unit)}`
        : "";
    const bound = items.length === 1 ? `, bound by ${items[0].bound}` : "";
    if (items.length === 0) return [];
    return [
      [
        cost.label,
        timed.length > 0 && [`${duration(us)}, ${percent(us / totalCost)} of the chunk's steps`],
      ],
      [
        "work",
        [
          withPrefix(flops, "FLOP") + rate(flops, "FLOP/s"),
          withPrefix(bytes, "B") + rate(bytes, "B/s"),
        ],
      ],
      [
        "model floor",
        roofline && [
          span(
            "model",
            `${duration(sum(items, (step) => step.floorUs))} on ${roofline.model}${bound}`,
          ),
        ],
      ],
    ];
  }

  function ofStep(step) {
    const earlier = (buffer) =>
      buffer.writers.filter((writer) => buffer.kind !== "activation" || writer.id < step.id);
    return [
      titleOf(step),
      [
        ...costRows([step]),
        [
          "inputs",
          step.inputs.map(
            (type, index) => `${step.reads[index].name || step.reads[index].kind} ${type}`,
          ),
        ],
        ["output", [step.output]],
        ["reads from", stepLinks(step.reads.flatMap(earlier))],
        ["read by", stepLinks(step.writes.readers)],
        ["nodes", nodeLinks(step.nodes)],
        ["source", lineLinks([step.chiefNode, ...step.nodes].filter(Boolean))],
        ["passes", step.passes],
        ["served by", [step.servedBy]],
        ["method", !step.inChunk && [`${step.method}, which a usual chunk does not run`]],
        ["repeats", step.mostRuns > 1 && [`up to ${step.mostRuns} times; totals count it once`]],
      ],
    ];
  }

  function ofNode(node) {
    const fates = new Map([
      ["folded", "folded: known while compiling, or the identity"],
      ["dead", "dead: no action depends on it"],
    ]);
    return [
      `node ${node.name}`,
      [
        ["operation", [node.operation]],
        ["result", [node.result]],
        ["module", [node.module]],
        ["source", lineLinks([node])],
        ["operands", nodeLinks(node.operands)],
        ["users", nodeLinks(node.users)],
        ["fate", [fates.get(node.fate)]],
        ["removed by", [node.removedBy]],
        ["steps", stepLinks(node.steps)],
        ...costRows(node.steps),
      ],
    ];
  }

  function ofMany(item) {
    const linked = steps.filter((step) => state.linked.has(step));
    return [
      item.kind === "line" ? placeOf(item) : item.name,
      [
        ["text", [item.text?.trim()]],
        [
          "modules",
          item.kind === "line" &&
            [...new Set(item.nodes.map((node) => node.module))].slice(0, MOST_LINKS),
        ],
        ["nodes", item.nodes && nodeLinks(item.nodes)],
        ["steps", stepLinks(linked)],
        ...costRows(linked),
      ],
    ];
  }

  function update() {
    const item = state.selected;
    if (!item) {
      status.textContent = "";
      body.replaceChildren(
        element(
          "p",
          "faint",
          "Select a line, a node or a step to see what it became, or where it came from.",
        ),
      );
      return;
    }
    const [title, rows] =
      item.kind === "step" ? ofStep(item) : item.kind === "node" ? ofNode(item) : ofMany(item);
    const cells = rows.flatMap(([label, values]) => {
      const shown = (values || [])
        .filter(Boolean)
        .map((value) => (value instanceof Node ? value : span("", value)));
      return shown.length > 0 ? [element("dt", "", label), element("dd", "", ...shown)] : [];
    });
    status.textContent = title;
    body.replaceChildren(element("dl", "", ...cells));
  }

  onChange((what) => what === "selection" && update());
  update();
  return root;
}
