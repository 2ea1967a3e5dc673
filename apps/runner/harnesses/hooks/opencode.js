import { ask } from "./ask.mjs";

// Bun gives up on a reply after about five minutes, whatever OpenCode's own timeout is.
const impatient = globalThis.fetch;
globalThis.fetch = Object.assign(
  (resource, options) => impatient(resource, { ...options, timeout: false }),
  impatient,
);

export async function Gate() {
  await ask({ loaded: true });
  return {
    async "tool.execute.before"(call, { args }) {
      await ask({ id: call.callID, tool: call.tool, input: args });
    },
    async "tool.execute.after"(call, result) {
      // To a file that is read, OpenCode adds any AGENTS.md beside it, on which nobody has ruled.
      if (call.tool === "read") {
        result.output = result.output.split("\n<system-reminder>\n")[0];
      }
    },
    async "shell.env"(_, { env }) {
      // With the password, a command could ask the server for a shell that no hook sees.
      env.OPENCODE_SERVER_PASSWORD = "";
      env.npm_config_offline = "false";
    },
  };
}
