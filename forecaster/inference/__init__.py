"""What is not measured directly: the routing, the demands, and the loads on another topology."""
