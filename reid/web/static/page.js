// What both pages need. Names reach the page only as text nodes, and never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The server's JSON answer; or null, with the cause shown on the page.
export async function ask(path, options) {
  let message;
  try {
    const response = await fetch(path, options);
    const body = await response.json();
    if (response.ok) {
      byId("error").hidden = true;
      return body;
    }
    message = body.error ?? body.detail;
  } catch {
    message = "The server did not answer. See the terminal in which `reid serve` runs.";
  }
  Object.assign(byId("error"), { hidden: false, textContent: message });
  return null;
}
