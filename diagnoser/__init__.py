"""Arrays in, arrays out: congested links from probe rounds. No I/O."""
