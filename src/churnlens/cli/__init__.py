"""Options in; one call of `api` each."""
