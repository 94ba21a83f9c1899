// Live previews, below the rows and at their natural height. Folded, one shows its last three lines.

import { el, nameTag, span, words } from "./common.js";

export class Previews {
  #box; #onToggle;
  #blocks = new Map(); // preview id to element

  constructor(box, onToggle) {
    this.#box = box;
    this.#onToggle = onToggle;
  }

  get beingRead() {
    return this.#box.querySelector(".open") !== null;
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
      if (ended && !block.matches(".open")) { // one that is being read stays until it is folded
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
