// What both pages need. Names reach the page only as text nodes, and never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function showError(message) {
  Object.assign(byId("error"), { hidden: !message, textContent: message ?? "" });
}

// The server's JSON answer, which has an `error` if it is a refusal.
export async function request(path, options) {
  try {
    const response = await fetch(path, options);
    const body = await response.json();
    return response.ok ? body : { ...body, error: body.error ?? body.detail };
  } catch {
    return { error: "The server did not answer. See the terminal in which `reid serve` runs." };
  }
}

// The server's JSON answer; or null, with the cause shown on the page.
export async function ask(path, options) {
  const body = await request(path, options);
  showError(body.error);
  return body.error ? null : body;
}
