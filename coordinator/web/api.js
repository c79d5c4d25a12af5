/* Requests to the coordinator. The session's cookie goes with each, and no script can read it. */

const TIMEOUT_MS = 30000;

export class Refusal extends Error {
  /* The status is 0 if there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/* With no values that are empty. */
export function withQuery(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();

  return text ? `${path}?${text}` : path;
}

export async function call(method, path, headers) {
  let reply, body;

  try {
    reply = await fetch(path, {method, headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS)});
    body = await reply.json();
  } catch (error) {
    throw new Refusal(0, "the coordinator cannot be reached");
  }

  if (!reply.ok)
    throw new Refusal(reply.status, body.error ? body.error.message : `the answer had status ${reply.status}`);
  return body;
}

/* For a name in a path. */
export const encode = name => encodeURIComponent(name).replace(/%40/g, "@");

export const get = (path, query) => call("GET", withQuery(`v1/${path}`, query));

/* For a part of a page that the rest can do without. What the coordinator refuses becomes {refusal}. */
export async function attempt(path, query) {
  try {
    return await get(path, query);
  } catch (error) {
    if (error.status === 0 || error.status === 401)
      throw error;
    return {refusal: error.message};
  }
}

/* Waits for each value of an object. */
export async function gather(promises) {
  return Object.fromEntries(await Promise.all(Object.entries(promises).map(async ([key, value]) => [key, await value])));
}
