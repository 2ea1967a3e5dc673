import { fileURLToPath } from "node:url";

export default function (pi) {
  pi.registerMcpServer("rensei", {
    command: $python,
    args: $tools_arguments,
    exposure: "direct",
    timeout: 660,
  });
  // Of a package in its extensions folder, Pi loads only the extensions.
  pi.on("resources_discover", () => ({
    skillPaths: [fileURLToPath(new URL("skills", import.meta.url))],
  }));
}
