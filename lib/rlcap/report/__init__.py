"""What people read. Made from result files alone."""
