"""What the commands and the review page do to a results folder. Light to import."""
