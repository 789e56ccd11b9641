// A canvas that redraws when its size, the theme or the selection changes, and has a tooltip.

class Chart {
  /**
   * `paint(chart)` draws, and may call `mark`. `describe(item)` is the tooltip of a marked item,
   * and `onPick(item)` hears a click on one.
   */
  constructor({ label, paint, describe, onPick }) {
    Object.assign(this, { paint, marks: [] });
    this.canvas = Object.assign(element("canvas"), { role: "img", ariaLabel: label });
    this.root = element("div", "chart", this.canvas);
    this.context = this.canvas.getContext("2d");
    this.canvas.onmousemove = (event) => {
      const item = this.itemAt(event);
      this.canvas.style.cursor = item && onPick ? "pointer" : "";
      showTooltip(item && describe(item), event);
    };
    this.canvas.onmouseleave = () => showTooltip(null);
    this.canvas.onclick = (event) => {
      const item = this.itemAt(event);
      if (item) onPick?.(item);
    };
    new ResizeObserver(() => this.draw()).observe(this.root);
  }

  draw() {
    [this.width, this.height] = [this.root.clientWidth, this.root.clientHeight];
    if (this.width === 0 || this.height === 0) return;
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = "11px system-ui, sans-serif";
    this.context.textBaseline = "middle";
    this.colours = new Map();
    this.marks = [];
    this.paint(this);
  }

  /** Of a variable of the style sheet. */
  colour(name) {
    return entryOf(this.colours, name, () =>
      getComputedStyle(this.root).getPropertyValue(`--${name}`),
    );
  }

  /** Makes a rectangle stand for `item`. Later marks lie on top. */
  mark(item, x, y, width, height) {
    this.marks.push({ item, x, y, width, height });
  }

  itemAt({ offsetX, offsetY }) {
    const within =
      (slack) =>
      ({ x, y, width, height }) =>
        offsetX >= x - slack &&
        offsetX <= x + width + slack &&
        offsetY >= y - slack &&
        offsetY <= y + height + slack;
    return (this.marks.findLast(within(0)) ?? this.marks.findLast(within(2)))?.item;
  }

  box(colour, x, y, width, height) {
    this.context.fillStyle = this.colour(colour);
    this.context.fillRect(x, y, width, height);
  }

  dot(colour, x, y, radius) {
    this.context.fillStyle = this.colour(colour);
    this.context.beginPath();
    this.context.arc(x, y, radius, 0, 2 * Math.PI);
    this.context.fill();
  }

  line(colour, points, { width = 1, dashed = false } = {}) {
    Object.assign(this.context, {
      strokeStyle: this.colour(colour),
      lineWidth: width,
      lineJoin: "round",
    });
    this.context.setLineDash(dashed ? [5, 4] : []);
    this.context.beginPath();
    for (const [x, y] of points) this.context.lineTo(x, y);
    this.context.stroke();
  }

  text(colour, text, x, y, align = "left") {
    Object.assign(this.context, { fillStyle: this.colour(colour), textAlign: align });
    this.context.fillText(text, x, y);
  }
}

function showTooltip(text, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 8)}px`;
}

/** The function that takes `low` to `start` and `high` to `end`. */
const linearScale = (low, high, start, end) => (value) =>
  high > low ? start + ((value - low) / (high - low)) * (end - start) : (start + end) / 2;

/** At most about `wanted` round numbers from `low` to `high`, at least `least` apart. */
function roundTicks(low, high, wanted, least = 0) {
  const rough = Math.max((high - low) / wanted, least);
  if (!(rough > 0)) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const pitch = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / pitch);
  return Array.from(
    { length: Math.floor(high / pitch) - first + 1 },
    (_, index) => (first + index) * pitch,
  );
}
