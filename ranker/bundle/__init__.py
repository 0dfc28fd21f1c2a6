"""A trained bundle: its folder, its three scorers and their blend, and the folder of all bundles."""
