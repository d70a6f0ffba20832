// Everything reaches the document through these, as text nodes and never as markup.

export const byId = id => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// What has not changed is left alone, so that it can be selected and copied.
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function setLines(list, tag, texts) {
  while (list.children.length > texts.length) list.lastChild.remove();
  texts.forEach((text, i) => setText(list.children[i] ?? list.appendChild(element(tag, "")), text));
}

export function setRows(table, rows, whenEmpty) {
  const [body] = table.tBodies, heads = table.tHead.rows[0].cells;
  const shown = rows.length ? rows : [[whenEmpty]];
  while (body.rows.length > shown.length) body.deleteRow(-1);
  shown.forEach((texts, i) => {
    const row = body.rows[i] ?? body.insertRow();
    setLines(row, "td", texts);
    for (const cell of row.cells) {
      cell.className = rows.length ? heads[cell.cellIndex].className : "quiet";
      cell.colSpan = rows.length ? 1 : heads.length;
    }
  });
}

// A tab that is out of sight still shows trouble.
export function setTitle(name, {tone, headline}) {
  const alarm = {warning: "⚠", bad: "⛔"}[tone];
  document.title = [alarm && `${alarm} ${headline.replace(/[.:]( .*)?$/, "")}`, name, "Sluice"].filter(Boolean).join(" · ");
}
