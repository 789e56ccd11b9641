// What is selected and what is searched for, which all views share.

const state = { selected: null, linked: new Set(), words: [], onlyLinked: false, listeners: [] };

/** `listener` hears "selection", "search", "filter" or "theme", and the list that caused it. */
const onChange = (listener) => state.listeners.push(listener);

function announce(what, cause) {
  for (const listener of state.listeners) listener(what, cause);
}

/** The steps, nodes and lines that came from `item`, or that it came from. */
function linksOf(item) {
  const fromSteps = item.kind === "step" || item.kind === "group" || item.kind === "buffer";
  const ownSteps = item.kind === "step" ? [item] : item.steps;
  const ownNodes = item.kind === "node" ? [item] : item.nodes;
  const linkedNodes = fromSteps ? ownSteps.flatMap((step) => step.nodes) : ownNodes;
  const linkedSteps = fromSteps ? ownSteps : ownNodes.flatMap((node) => node.steps);
  const lines = linkedNodes.map((node) => node.sourceLine).filter(Boolean);
  return new Set([item, ...linkedSteps, ...linkedNodes, ...lines]);
}

/** `item` is a step, node, line, file, group or buffer, or null. */
function select(item, cause) {
  state.selected = item;
  state.linked = item ? linksOf(item) : new Set();
  announce("selection", cause);
}

function search(text) {
  state.words = text.toLowerCase().split(/\s+/).filter(Boolean);
  // What is linked would stay in sight, among the matches.
  if (state.words.length > 0 && state.selected) select(null);
  announce("search");
}

/** Whether the text that `textOf` gives for `item` has every word of the search. */
function matches(item, textOf) {
  if (state.words.length === 0) return true;
  item.searchText ??= textOf(item).toLowerCase();
  return state.words.every((word) => item.searchText.includes(word));
}

const textOfNode = (node) =>
  [
    node.name,
    node.operation,
    node.module,
    `${node.file}:${node.line}`,
    node.result,
    node.fate,
    node.removedBy,
  ].join(" ");

const textOfStep = (step) =>
  [
    `#${step.id}`,
    step.method,
    step.operator,
    step.output,
    step.servedBy,
    ...step.passes,
    ...step.nodes.map(textOfNode),
  ].join(" ");

const stepMatches = (step) => matches(step, textOfStep);
