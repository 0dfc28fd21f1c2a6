"""The service over HTTP: the gateway, the routes, the answers and who may call."""
