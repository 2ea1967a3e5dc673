import { ask } from "./ask.mjs";

export default async function (pi) {
  pi.on("tool_call", ({ toolCallId, toolName, input }) =>
    ask({ id: toolCallId, tool: toolName, input }),
  );
  await ask({ loaded: true });
}
