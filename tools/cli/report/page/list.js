// A list that has elements only for the rows in sight, however long it is.

const ROW_HEIGHT = 22;
const SPARE_ROWS = 4;

class List {
  /**
   * `fill(row, item)` gives a row its cells. `onPick(item)` hears clicks and arrow keys, and
   * `onDraw(item)` the cursor's row or else the first in sight.
   */
  constructor({ label, fill, onPick, onOpen, onDraw, whenEmpty = "Nothing matches." }) {
    Object.assign(this, { label, fill, onPick, onOpen, onDraw, items: [], cursor: -1, wanted: -1 });
    this.isSelected = (item) => item === state.selected;
    this.extent = element("div");
    this.empty = element("p", "remark", whenEmpty);
    this.root = element("div", "list", this.empty, this.extent);
    Object.assign(this.root, { tabIndex: 0, role: "listbox", ariaLabel: label });
    this.root.addEventListener("scroll", () => this.draw());
    this.root.addEventListener("keydown", (event) => this.handleKey(event));
    this.root.addEventListener("click", (event) => this.handleClick(event));
    new ResizeObserver(() => this.draw()).observe(this.root);
  }

  setItems(items) {
    this.items = items;
    this.cursor = items.findIndex(this.isSelected);
    this.empty.hidden = items.length > 0;
    this.extent.style.height = `${items.length * ROW_HEIGHT}px`;
    this.root.scrollTop = 0;
    this.reveal(this.cursor);
  }

  /** Puts the cursor on a row, and that in sight, even if the list is hidden for now. */
  reveal(index) {
    this.cursor = this.wanted = index;
    this.draw();
  }

  pick(index) {
    if (this.items.length === 0) return;
    this.cursor = Math.max(0, Math.min(index, this.items.length - 1));
    const item = this.items[this.cursor];
    const top = this.cursor * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.root;
    this.root.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    this.onPick(item);
    this.draw();
  }

  draw() {
    const height = this.root.clientHeight;
    if (height === 0) return;
    if (this.wanted >= 0) {
      const offset = this.wanted * ROW_HEIGHT - this.root.scrollTop;
      if (offset < 0 || offset + ROW_HEIGHT > height) {
        this.root.scrollTop = (this.wanted - Math.floor(height / ROW_HEIGHT / 3)) * ROW_HEIGHT;
      }
      this.wanted = -1;
    }
    const first = Math.max(0, Math.floor(this.root.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const shown = this.items.slice(first, first + Math.ceil(height / ROW_HEIGHT) + 2 * SPARE_ROWS);
    this.root.removeAttribute("aria-activedescendant");
    this.extent.replaceChildren(...shown.map((item, index) => this.rowOf(item, first + index)));
    this.onDraw?.(
      this.items[Math.max(this.cursorInSight(), Math.floor(this.root.scrollTop / ROW_HEIGHT))],
    );
  }

  /** The cursor's row, or -1 if it is below those in sight. */
  cursorInSight() {
    return this.cursor * ROW_HEIGHT < this.root.scrollTop + this.root.clientHeight
      ? this.cursor
      : -1;
  }

  rowOf(item, index) {
    const row = element("div", state.linked.has(item) ? "row linked" : "row");
    Object.assign(row, {
      role: "option",
      ariaSelected: String(this.isSelected(item)),
      ariaPosInSet: index + 1,
      ariaSetSize: this.items.length,
    });
    if (index === this.cursor) {
      row.id = `cursor-${this.label.replaceAll(" ", "-")}`;
      this.root.setAttribute("aria-activedescendant", row.id);
    }
    row.style.top = `${index * ROW_HEIGHT}px`;
    this.fill(row, item);
    return row;
  }

  handleClick(event) {
    const row = event.target.closest(".row");
    if (!row || event.defaultPrevented) return;
    const index = row.ariaPosInSet - 1;
    const item = this.items[index];
    this.pick(index);
    if (event.detail === 2) this.onOpen?.(item);
  }

  /** Scrolls to the next linked row in `direction`, 1 or -1, going round at the ends. */
  visitLinked(direction) {
    const total = this.items.length;
    for (let distance = 1; distance <= total; distance++) {
      const index = (this.cursor + direction * distance + 2 * total) % total;
      if (state.linked.has(this.items[index])) return this.reveal(index);
    }
  }

  handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const page = Math.floor(this.root.clientHeight / ROW_HEIGHT) - 1;
    const moves = new Map([
      ["ArrowDown", 1],
      ["j", 1],
      ["ArrowUp", -1],
      ["k", -1],
      ["PageDown", page],
      ["PageUp", -page],
      ["End", Infinity],
      ["Home", -Infinity],
    ]);
    if (moves.has(event.key)) this.pick(this.cursor + moves.get(event.key));
    else if (event.key === "n" || event.key === "N") this.visitLinked(event.key === "n" ? 1 : -1);
    else if (event.key === "Enter" && this.items[this.cursor])
      (this.onOpen ?? this.onPick)(this.items[this.cursor]);
    else return;
    event.preventDefault();
  }
}

/**
 * One of the three panes whose rows are linked. A search leaves the rows that `isMatch` accepts, and
 * those linked to the selection. `firstLinkOf(step)` is the row to scroll to when a step is selected.
 */
function linkedPane({ id, title, noun, columns, itemsNow, isMatch, firstLinkOf, ...listOptions }) {
  const list = new List({ ...listOptions, label: title, onPick: (item) => select(item, list) });
  const { root, status } = pane(id, title, [], element("div", "columns", ...columns), list.root);

  function refill() {
    const onlyLinked = state.onlyLinked && state.selected !== null;
    const kept = itemsNow().filter(
      (item) => state.linked.has(item) || (!onlyLinked && isMatch(item)),
    );
    const files = new Set(kept.map((item) => item.kind === "line" && item.file));
    const shown = new Set([...kept, ...files]);
    list.setItems(itemsNow().filter((item) => shown.has(item)));
  }

  function update(what, cause) {
    const isNarrowed = state.onlyLinked || state.words.length > 0;
    if (what !== "selection" || (cause !== list && isNarrowed)) refill();
    const rows = list.items.filter((item) => item.kind !== "file");
    const linked = rows.filter((item) => state.linked.has(item));
    status.textContent = `${state.selected ? `${count(linked.length)} linked of ` : ""}${counted(rows.length, noun)}`;
    if (cause === list) return;
    const likeliest = [
      state.selected,
      state.selected?.kind === "step" && firstLinkOf(state.selected),
      linked[0],
    ];
    list.reveal(
      likeliest.map((item) => list.items.indexOf(item)).find((index) => index >= 0) ?? -1,
    );
  }

  onChange((what, cause) => what !== "theme" && update(what, cause));
  update("search");
  return { root, list, refill: () => update("search") };
}
