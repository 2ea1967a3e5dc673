import { ask } from "./ask.mjs";

export default async function (pi) {
  pi.on("tool_call", (call) => ask({ id: call.toolCallId, tool: call.toolName, input: call.input }));
  await ask({ loaded: true });
}
