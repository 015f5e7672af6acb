"""Getting the public models, and making their inputs and answers."""
