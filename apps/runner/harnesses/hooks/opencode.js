import { ask } from "./ask.mjs";

export async function Gate() {
  await ask({ loaded: true });
  return {
    "tool.execute.before": (call, { args }) => ask({ id: call.callID, tool: call.tool, input: args }),
    // With the password, a command could ask the server for a shell that no hook sees.
    "shell.env": async (_, { env }) => void (env.OPENCODE_SERVER_PASSWORD = ""),
  };
}
