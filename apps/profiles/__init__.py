"""Model providers, profiles, the cascade that assigns them, budgets and metered calls."""
