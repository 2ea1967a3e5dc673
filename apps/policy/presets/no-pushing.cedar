// Agents do not push with git.
@id("no-pushing")
@reason("Leave your work in the tree. Rensei pushes it and opens the pull request.")
forbid (principal, action == Action::"shell.run", resource)
when {
    resource.program == "git" && (
        ["push", "send-pack", "http-push"].contains(resource.subcommand) ||
        (["lfs", "subtree"].contains(resource.subcommand) && resource.arguments.contains("push"))
    )
};
