// Live previews, below the rows and at their natural height. Folded, one shows its last three lines.

import { el, nameTag, span, words } from "./common.js";

export class Previews {
  #scroller; #box; #onToggle;
  #blocks = new Map(); // preview id to element

  constructor(scroller, box, onToggle) {
    this.#scroller = scroller;
    this.#box = box;
    this.#onToggle = onToggle;
  }

  get beingRead() {
    return this.#box.querySelector(".open") !== null;
  }

  /** Make a change to the list. An open preview that is in view stays where it is. */
  holdingStill(change) {
    const view = this.#scroller.getBoundingClientRect();
    const block = [...this.#box.querySelectorAll(".open")].find((each) => {
      const { top, bottom } = each.getBoundingClientRect();
      return bottom > view.top && top < view.bottom;
    });
    const before = block?.getBoundingClientRect().top;
    change();
    if (block) this.#scroller.scrollTop += block.getBoundingClientRect().top - before;
  }

  show(run, previews) {
    for (const preview of previews) {
      const block = this.#blocks.get(preview.id) ?? this.#add(run, preview);
      const text = block.querySelector("pre").firstChild;
      text.appendData(preview.text.slice(text.length)); // appending keeps a selection
    }
    for (const [id, block] of this.#blocks) {
      const ended = !previews.some((preview) => preview.id === id);
      block.classList.toggle("ended", ended);
      // One that is being read stays until it is folded, and so do those that hold it in place.
      if (ended && !block.matches(".open, :has(~ .open)")) {
        if (block.contains(document.activeElement)) this.#scroller.focus({ preventScroll: true });
        block.remove();
        this.#blocks.delete(id);
      }
    }
  }

  fold() {
    for (const block of this.#blocks.values()) setOpen(block, false);
  }

  #add(run, { id, invocation_id, kind }) {
    const onclick = () => {
      setOpen(block, !block.matches(".open"));
      this.#onToggle();
    };
    const block = el("div", { className: "preview" },
      el("button", { onclick, ariaExpanded: false },
        nameTag(run, invocation_id), span("kind", words(kind))),
      el("div", { className: "tail" }, el("pre", {}, new Text())));
    this.#blocks.set(id, block);
    this.#box.append(block);
    return block;
  }
}

function setOpen(block, open) {
  block.classList.toggle("open", open);
  block.querySelector("button").ariaExpanded = open;
}
