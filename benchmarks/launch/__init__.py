"""Starting real services, Redis servers and Ray clusters. The tests use these too."""
