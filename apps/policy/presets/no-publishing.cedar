// Agents do not publish packages or images.
@id("no-publishing")
@reason("Agents do not publish packages or images.")
forbid (principal, action == Action::"shell.run", resource)
when {
    (["npm", "pnpm", "yarn", "bun", "cargo", "uv", "poetry"].contains(resource.program) &&
        resource.arguments.contains("publish")) ||
    (["docker", "podman", "gem", "helm"].contains(resource.program) &&
        resource.arguments.contains("push")) ||
    (resource.program == "twine" && resource.arguments.contains("upload"))
};
