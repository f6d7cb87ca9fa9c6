// Making and changing elements. Strings only ever become text, and the page's policy forbids innerHTML.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Leaves equal text alone, which keeps the user's selection and keeps screen readers quiet.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
