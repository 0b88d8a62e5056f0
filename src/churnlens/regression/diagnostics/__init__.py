"""Whether a fitted model has the right form, and which columns and rows it rests on."""
