"""One execution of an agent or a check: admission, lease, activity, rulings and result."""
