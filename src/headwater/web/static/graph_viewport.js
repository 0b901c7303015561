// Panning and zooming, by pointer, wheel and keyboard.
const SCALES = [0.15, 2];
const MARGIN = 28;
const DRAG_FROM = 4;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewport {
  x = 0;
  y = 0;
  scale = 1;

  // Where the page itself scrolls, the wheel zooms only with Ctrl, which is also how a pinch arrives.
  constructor(canvas, world, { ownsWheel, onFit }) {
    Object.assign(this, { canvas, world });
    canvas.addEventListener("pointerdown", (event) => this.#drag(event));
    canvas.addEventListener("focusin", ({ target }) => {
      if (target !== canvas && target.matches(":focus-visible")) this.reveal(target);
    });
    canvas.addEventListener("wheel", (event) => {
      if (!ownsWheel && !event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const box = canvas.getBoundingClientRect();
      this.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 250), event.clientX - box.left, event.clientY - box.top);
    }, { passive: false });
    canvas.addEventListener("keydown", (event) => {
      const act = {
        ArrowLeft: () => this.pan(60, 0),
        ArrowRight: () => this.pan(-60, 0),
        ArrowUp: () => this.pan(0, 60),
        ArrowDown: () => this.pan(0, -60),
        "+": () => this.zoom(1.25),
        "=": () => this.zoom(1.25),
        "-": () => this.zoom(0.8),
        0: onFit,
      }[event.key];
      if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      act();
    });
  }

  pan(right, down) {
    this.x += right;
    this.y += down;
    this.world.style.transform = `translate(${Math.round(this.x)}px, ${Math.round(this.y)}px) scale(${this.scale})`;
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const change = clamp(this.scale * factor, ...SCALES) / this.scale;
    this.scale *= change;
    this.pan((this.x - x) * (change - 1), (this.y - y) * (change - 1));
  }

  scaleFor(box) {
    const across = (this.canvas.clientWidth - 2 * MARGIN) / (box.right - box.left);
    return clamp(Math.min(across, (this.canvas.clientHeight - 2 * MARGIN) / (box.bottom - box.top)), SCALES[0], 1);
  }

  centre(box, scale) {
    this.scale = scale;
    this.x = (this.canvas.clientWidth - (box.left + box.right) * scale) / 2;
    this.y = (this.canvas.clientHeight - (box.top + box.bottom) * scale) / 2;
    this.pan(0, 0);
  }

  // Pans as little as brings it into view. If it cannot all fit, its start does.
  reveal(target) {
    const [inner, outer] = [target, this.canvas].map((node) => node.getBoundingClientRect());
    const into = (near, far) => Math.max(outer[near] + 16 - inner[near], Math.min(0, outer[far] - 16 - inner[far]));
    this.pan(into("left", "right"), into("top", "bottom"));
  }

  #drag(start) {
    if (start.button) return;
    const ended = new AbortController();
    const listen = (name, act) => window.addEventListener(name, act, { signal: ended.signal });
    let last = start;
    listen("pointermove", (event) => {
      const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (event.pointerId !== start.pointerId || (last === start && Math.hypot(right, down) < DRAG_FROM)) return;
      this.canvas.setPointerCapture(start.pointerId);
      this.canvas.classList.add("dragging");
      this.pan(right, down);
      last = event;
    });
    for (const name of ["pointerup", "pointercancel"]) {
      listen(name, () => {
        ended.abort();
        // After the click that ends a drag, which must select nothing.
        setTimeout(() => this.canvas.classList.remove("dragging"));
      });
    }
  }
}
