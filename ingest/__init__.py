"""From Kafka or a recording into the store: sources, one decoder per format, the commit loop."""
