// The passkey's three uses. An older iPhone allows one fetch between a tap and its prompt, and no more.

import { keepSession, post, toBytes, toText } from "./server.js";

const descriptor = (id) => ({ type: "public-key", id: toBytes(id) });

/** Returns the code to type at the desk. */
export async function create(secret) {
  const options = await post("/pair/options", { secret });
  const { id, response } = await navigator.credentials.create({
    publicKey: {
      ...options,
      challenge: toBytes(options.challenge),
      user: { ...options.user, id: toBytes(options.user.id) },
      excludeCredentials: options.excludeCredentials.map((each) => descriptor(each.id)),
    },
  });
  const made = { client_data: toText(response.clientDataJSON), attestation: toText(response.attestationObject) };
  const { code, token } = await post("/pair/offer", { secret, credential_id: id, ...made });
  keepSession(token);
  return code;
}

export async function signIn() {
  const { token } = await post("/sign-in", await answer(await post("/sign-in/challenge")));
  keepSession(token);
}

/** The challenge is the hash of a statement that holds this action. Nothing is done until the answer is posted. */
export const sign = async (action, head) => answer(await post("/signed-actions/challenge", { action, head }));

async function answer({ challenge, credential_id }) {
  const { id, response } = await navigator.credentials.get({
    publicKey: {
      challenge: toBytes(challenge),
      allowCredentials: credential_id ? [descriptor(credential_id)] : [],
      userVerification: "required",
      timeout: 90_000,
    },
  });
  const assertion = {
    credential_id: id,
    authenticator_data: toText(response.authenticatorData),
    client_data: toText(response.clientDataJSON),
  };
  return { challenge, assertion, signature: toText(response.signature) };
}
