"""Events from Kafka. All but the settings needs the `kafka` extra."""
