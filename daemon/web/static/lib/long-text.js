// Gives "Show more" to the rows whose title or body the style sheet has cut short.

export class LongTexts {
  #list;
  #say;
  #expanded = new Set();

  constructor(list, { say }) {
    this.#list = list;
    this.#say = say;
    list.addEventListener("click", ({ target }) => target.matches(".more") && this.#toggle(target));
    // In the next frame: a change of size inside the observer is reported as an error of the page.
    new ResizeObserver(() => requestAnimationFrame(this.measure)).observe(list);
  }

  measure = () => {
    const rows = [...this.#list.children];
    for (const row of rows) row.classList.toggle("expanded", this.#expanded.has(row.dataset.id));
    // All is measured before anything is changed, so that the browser lays the list out once.
    const texts = [...this.#list.querySelectorAll(".words > *")];
    const cut = new Set(texts.filter((text) => text.scrollHeight > text.clientHeight + 4));
    for (const text of texts) text.classList.toggle("cut", cut.has(text));
    for (const row of rows) {
      const isExpanded = row.matches(".expanded");
      const button = row.querySelector(".more");
      const label = this.#say(isExpanded ? "show_less" : "show_more");
      if (button.textContent !== label) button.textContent = label;
      button.ariaExpanded = isExpanded;
      button.hidden = !isExpanded && !row.querySelector(".cut");
    }
  };

  #toggle(button) {
    const { id } = button.closest(".row").dataset;
    const wasExpanded = this.#expanded.delete(id);
    if (!wasExpanded) this.#expanded.add(id);
    this.measure();
    if (wasExpanded) button.scrollIntoView({ block: "nearest" });
  }
}
