"""Other products, each installed apart and run where it can reach nothing but loopback."""
