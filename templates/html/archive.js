// Without this script the whole archive is on the page. With it, only a screenful is, so thousands stay quick.
const table = document.getElementById("archive"), body = table.tBodies[0];
const search = document.getElementById("search"), footer = document.getElementById("status");
const rows = [...body.rows].map((row) => ({
  row,
  text: [...row.cells].map((cell) => cell.textContent).concat(row.dataset.about).join(" ").toLowerCase(),
}));
let most = 100;

function show() {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = rows.filter(({ text }) => words.every((word) => text.includes(word)));
  body.replaceChildren(...found.slice(0, most).map(({ row }) => row));
  footer.firstChild.textContent = `${Math.min(most, found.length)} of ${found.length} shown`;
  footer.lastChild.hidden = found.length <= most;
}

[...table.tHead.rows[0].cells].forEach((heading, column) => {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: heading.textContent });
  const order = new Intl.Collator(undefined, { numeric: true });
  heading.replaceChildren(button);
  button.onclick = () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort((first, second) => {
      const [a, b] = [first.row.cells[column], second.row.cells[column]];
      return sign * ("value" in a.dataset ? a.dataset.value - b.dataset.value : order.compare(a.textContent, b.textContent));
    });
    show();
  };
});
search.oninput = show;
footer.lastChild.onclick = () => { most += 500; show(); };
search.hidden = footer.hidden = false;
show();
