"""Small model-written samples, one for each job."""
