"""The scheduled work. Each job is a function of the store and a boundary."""
