"""A network in memory: topology, routing and simulated traffic. No I/O."""
