/* Signing in and out. */
import {call} from "./api.js";
import {byId, patch} from "./dom.js";
import {sentence} from "./parts.js";

/* The session is of no use without this cookie, so deleting it signs out even while the coordinator is away. */
const LATCH = "__Host-refit-latch";
const REFUSAL = "__Host-refit-refusal";

/* Where to come back to from the identity provider. */
const RETURN_KEY = "return";

function takeCookie(name) {
  const found = document.cookie.split("; ").find(cookie => cookie.startsWith(`${name}=`));

  document.cookie = `${name}=; Max-Age=0; Path=/; Secure`;
  return found && decodeURIComponent(found.slice(name.length + 1));
}

export const session = {role: null};

function showFrame(who) {
  session.role = who && who.role;
  for (const id of ["page", "pages", "search", "sign-out"])
    byId(id).hidden = !who;
  byId("sign-in").hidden = Boolean(who);
  byId("who").textContent = who && who.name ? `${who.name}, as ${who.role}` : "";
}

async function offerProvider() {
  const {oidc_url: url} = await call("GET", "sign-in.json").catch(() => ({}));

  byId("provider").hidden = !url;
  byId("provider").href = url || "";
}

function showForm(reason) {
  showFrame(null);
  document.title = "Sign in · Refit";
  byId("content").replaceChildren();
  patch(byId("refusal"), [sentence(reason)]);
  byId("token").focus();
  offerProvider();
}

/* For when the coordinator no longer accepts the session. With no latch, another tab has signed out. */
export function endSession(refusal) {
  showForm(takeCookie(LATCH) ? `you were signed out, because ${refusal.message}` : "you have signed out");
}

async function signInWithToken() {
  const token = byId("token").value.trim();

  if (!/^[!-~]+$/.test(token))
    throw new Error("that is not a token: it has spaces or unusual characters");
  await call("POST", "v1/session", {Authorization: `Bearer ${token}`});
  byId("token").value = "";
  return call("GET", "v1/session");
}

export async function startSession({onSignIn, onSignOut}) {
  const refusal = takeCookie(REFUSAL), back = sessionStorage.getItem(RETURN_KEY);
  const enter = who => {
    showFrame(who);
    onSignIn();
  };

  byId("provider").addEventListener("click", () => sessionStorage.setItem(RETURN_KEY, location.hash));
  byId("sign-in").addEventListener("submit", event => {
    event.preventDefault();
    signInWithToken().then(enter, error => patch(byId("refusal"), [sentence(error.message)]));
  });
  byId("sign-out").addEventListener("click", () => {
    takeCookie(LATCH);
    onSignOut();
    showForm(null);
  });

  sessionStorage.removeItem(RETURN_KEY);
  if (back)
    history.replaceState(null, "", back);

  if (refusal || !document.cookie.includes(`${LATCH}=`))
    showForm(refusal);
  else
    call("GET", "v1/session").then(enter, error => error.status === 401 ? endSession(error) : enter({}));
}
