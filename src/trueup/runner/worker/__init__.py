"""What runs beside the user's code, in a worker process."""
