// Agents neither read nor write files that hold keys and passwords.
@id("no-secret-files")
@reason("That file may hold secrets. Use a template, such as .env.example, or do without it.")
forbid (principal, action, resource)
when {
    (resource is File && resource.is_secret) ||
    (resource is Command && resource.names_a_secret)
};
