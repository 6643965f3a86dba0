// Calls to the server. A failure is an Error whose message can be shown to the reader.

export function url(route, query = {}) {
  return `api/${route}?${new URLSearchParams(query)}`;
}

export function get(route, query) {
  return call(url(route, query));
}

export function post(route, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return call(url(route), { method: "POST", headers, body: JSON.stringify(body) });
}

async function call(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The viewer has stopped. Run `lobule view` again and open its new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
