"""One module for each protocol. Those for frameworks import them only inside the driver."""
