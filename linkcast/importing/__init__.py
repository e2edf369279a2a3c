"""`linkcast import`: from files or Prometheus into the store, with an account of what changed."""
