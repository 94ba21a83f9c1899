"""Looking for scenarios that fail, with sweeps and Hypothesis, and making each failure short."""
