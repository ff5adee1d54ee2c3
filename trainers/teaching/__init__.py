"""Learning from a few answers, and choosing the rows to ask about: for texts and images alike."""
