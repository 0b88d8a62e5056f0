"""The whole job: audit, validation, the ladder of candidates, drivers and the verdict."""
