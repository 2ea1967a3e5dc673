// Asks the gate, and throws unless the answer is a plain yes. A throw blocks the call.
export async function ask(question) {
  const reply = await fetch(process.env.RENSEI_GATE_URL, {
    method: "POST",
    body: JSON.stringify(question),
    signal: AbortSignal.timeout(1000 * Number(process.env.RENSEI_GATE_SECONDS)),
  });
  const answer = await reply.json();
  if (answer.allowed !== true) {
    throw new Error(answer.reason ?? "No ruling could be had, so nothing was done.");
  }
}
