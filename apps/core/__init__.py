"""What every package stands on: tenant context, unit of work, outbox, encryption, errors."""
