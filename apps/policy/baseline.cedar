// In force for every org, together with the org's own policy.

@id("read-the-work-tree")
permit (principal, action == Action::"file.read", resource)
when { resource.in_work_tree };

// A long ticket, and the long output that a harness has put aside.
@id("read-the-sessions-own-files")
permit (principal, action == Action::"file.read", resource)
when { resource.path like "/run/rensei/in/*" || resource.path like "/run/rensei/out/*" };

@id("developers-write-the-work-tree")
permit (principal, action == Action::"file.write", resource)
when { resource.in_work_tree && principal.work_type == "development" };

@id("run-commands")
permit (principal, action == Action::"shell.run", resource);

@id("call-the-platform")
permit (principal, action == Action::"mcp.call", resource)
when { resource.server == "rensei" };

@id("call-the-cards-plugins")
permit (principal, action == Action::"mcp.call", resource)
when { principal.plugins.contains(resource.server) };

@id("dispatch-children")
permit (principal, action == Action::"agent.spawn", resource);

// A session is only ever offered its own project's.
@id("use-the-projects-memory")
permit (principal, action in [Action::"memory.read", Action::"memory.write"], resource);

@id("use-any-harness")
permit (principal, action == Action::"harness.use", resource);

@id("use-any-pool")
permit (principal, action == Action::"pool.use", resource);

@id("setup-reaches-its-registries")
permit (principal, action == Action::"net.connect", resource)
when { context.during_setup && principal.registries.contains(resource.address) };

@id("reach-the-listed-hosts")
permit (principal, action == Action::"net.connect", resource)
when { principal.hosts.contains(resource.address) };

@id("only-the-cards-tools")
forbid (principal is Session, action, resource)
unless { context.tool == "" || principal.tools.contains(context.tool) };

@id("no-writing-git-internals")
forbid (principal, action == Action::"file.write", resource)
when { resource.name == ".git" || resource.path like ".git/*" || resource.path like "*/.git/*" };
