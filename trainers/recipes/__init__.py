"""One recipe a method: what to build, train and keep for each preset."""
