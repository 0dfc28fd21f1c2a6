"""What a caller sends, over HTTP, from Kafka or in Python, checked and turned into records."""
