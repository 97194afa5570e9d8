"""What agents remember, in Postgres, for one tenant and user at a time."""
