// A change to CI configuration waits for a person.
@id("ask-before-ci-changes")
@ask
@reason("A change to CI configuration needs a person's consent.")
forbid (principal, action, resource)
when {
    (action == Action::"file.write" && resource is File && resource.is_ci) ||
    (resource is Command && resource.may_change_ci)
};
