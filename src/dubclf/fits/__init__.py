"""A fit as a job: its key, the store, and the engines that run it."""
