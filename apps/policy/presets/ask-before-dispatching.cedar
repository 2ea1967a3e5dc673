// An agent starts another only with a person's consent.
@id("ask-before-dispatching")
@ask
@reason("Starting another agent needs a person's consent.")
forbid (principal, action == Action::"agent.spawn", resource);
