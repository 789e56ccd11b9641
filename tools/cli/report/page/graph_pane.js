// The nodes that PyTorch captured, in its order, and what became of each.

function graphPane() {
  function fill(row, node) {
    const { selected } = state;
    const operands = node.operands.map((operand) => operand.name).join(", ");
    const operation = node.operation.replace(/^aten\./, "").replace(/\.default$/, "");
    row.title = `${node.name} = ${node.operation}(${operands})\n${node.result}\n${node.module}`;
    row.classList.toggle("removed", node.fate !== "step");
    row.append(
      span(
        "grow",
        span("", node.name),
        span("faint", " = "),
        span("", operation),
        span("faint", operands && `(${operands})`),
      ),
    );
    if (selected?.kind === "node" && selected.operands.includes(node))
      row.append(span("tag flow", "operand"));
    if (node.operands.includes(selected)) row.append(span("tag flow", "user"));
    if (node.fate !== "step") row.append(span("tag", node.fate));
    row.append(span("faint", shapeOf(node.result)));
  }

  return linkedPane({
    id: "graph",
    title: "Captured graph",
    noun: "node",
    columns: [span("grow", "node"), span("", "result")],
    whenEmpty: nodes.length > 0 ? undefined : "The bundle holds no captured graph.",
    itemsNow: () => nodes,
    isMatch: (node) => matches(node, textOfNode),
    firstLinkOf: (step) => step.chiefNode,
    fill,
  });
}
