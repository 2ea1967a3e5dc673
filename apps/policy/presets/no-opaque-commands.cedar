// A command runs only if its text shows which programs it starts.
@id("no-opaque-commands")
@reason("Spell out each program's name, and run a script's commands directly.")
forbid (principal, action == Action::"shell.run", resource)
unless { resource.parsed };
