import { ask } from "./ask.mjs";

export default async function (pi) {
  pi.on("tool_call", ({ toolCallId, toolName, input }) =>
    ask({ id: toolCallId, tool: toolName, input }),
  );
  // A person's `!command`.
  pi.on("user_bash", async ({ command }) => {
    try {
      await ask({ id: crypto.randomUUID(), tool: "bash", input: { command } });
    } catch ({ message }) {
      return { result: { output: message, exitCode: 1, cancelled: false, truncated: false } };
    }
  });
  // Pi cuts the middle out of a long result, and a page of mail must be read whole.
  pi.on("tool_result", ({ details, structuredContent }) => {
    if (details?.server === "rensei" && details.fullOutputPath) {
      return { content: structuredContent.content };
    }
  });
  await ask({ loaded: true });
}
