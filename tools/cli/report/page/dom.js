// Building elements. A string only ever becomes a text node, so no name can become markup.

const byId = (id) => document.getElementById(id);
const isShown = (child) => child !== null && child !== undefined && child !== false;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(isShown));
  return made;
}

const span = (className, ...children) => element("span", className, ...children);

/** A cell that loses its start if it is too long. */
const tailCell = (className, text) => span(`${className} tail`, span("", text));

/** A cell with a bar behind its text; `share` is from 0 to 1. */
function barCell(text, share) {
  const cell = span("number bar", text);
  cell.style.setProperty("--share", `${100 * (share || 0)}%`);
  return cell;
}

function button(className, label, onClick) {
  return Object.assign(element("button", className, label), { type: "button", onclick: onClick });
}

/** Buttons of which one is pressed, at first the first. Each option is [label, value, class]. */
function choice(options, onChange) {
  const buttons = options.map(([label, value, className]) => {
    const made = button(className, label, () => {
      for (const other of buttons) other.ariaPressed = String(other === made);
      onChange(value);
    });
    return made;
  });
  buttons.forEach((made, index) => (made.ariaPressed = String(index === 0)));
  return buttons;
}

/** A titled box. `status` is the text after the title. */
function pane(id, title, controls, ...contents) {
  const status = span("faint status");
  const heading = element("div", "heading", element("h2", "", title), status, ...controls);
  const root = Object.assign(element("section", "pane", heading, ...contents), { id });
  return { root, status };
}

/** An entry of a legend; `colour` names a variable of the style sheet. */
function legendKey(colour, label) {
  const made = span("key", label);
  made.style.setProperty("--swatch", `var(--${colour})`);
  return made;
}
