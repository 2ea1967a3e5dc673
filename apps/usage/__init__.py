"""What the models were used for and what that cost: in the API, in the admin and as CSV."""
