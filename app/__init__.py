"""The HTTP service: routes, schemas, settings and stores."""
