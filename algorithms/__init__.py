"""Arrays in, arrays out. Nothing here knows a model or a file."""
