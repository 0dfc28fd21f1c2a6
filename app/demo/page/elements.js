// Strings become text nodes here, never markup.

export const byId = (id) => document.getElementById(id);

export const copyOf = (template) => byId(template).content.firstElementChild.cloneNode(true);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

// Rows of { label, share, figure, hurts }.
export function bars(rows) {
  const lines = rows.map(({ label, share, figure, hurts }) => {
    const line = element("li", hurts ? "hurts" : "", element("span", "", label), element("i", ""), element("b", "", figure));
    line.style.setProperty("--share", share);
    return line;
  });
  return element("ul", "bars", ...lines);
}
